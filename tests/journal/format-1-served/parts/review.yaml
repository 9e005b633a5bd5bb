tasks: [../tasks.py]
inputs: {seconds: number}
steps:
  - {id: draft, module: act, inputs: {name: draft}}
  - {id: soon, if: initial_input.seconds == 1, module: approval, timeout_seconds: 1, outputs: {by: by}}
  - {id: later, if: initial_input.seconds > 1, module: approval, timeout_seconds: 3000000000, outputs: {by: by}}
outputs: {by: "${by}"}
