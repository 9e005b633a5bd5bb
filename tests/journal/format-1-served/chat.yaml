tasks: [tasks.py]
triggers:
  - webhook: chat
    verify: token
    secret: ${secrets.HOOK_SECRET}
    dedupe: ${event.id}
    batch: {key: "${event.user}", quiet_seconds: 1200}
    inputs: {texts: "${[each.text for each in events]}"}
inputs: {texts: array}
steps: [{id: answer, module: act, inputs: {name: "${join(initial_input.texts, '+')}"}}]
