tasks: [tasks.py]
steps:
  - {id: send, foreach: [a, b, c, d], idempotent: false, module: act, inputs: {name: "send-${item}"}}
