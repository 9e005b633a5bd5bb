tasks: [tasks.py]
triggers: [{webhook: deploy, verify: token, secret: "${secrets.HOOK_SECRET}", dedupe: "${event.id}"}]
steps:
  - {id: build, module: act, inputs: {name: build}}
  - {id: ship, module: act, inputs: {name: ship}}
