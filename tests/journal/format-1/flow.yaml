tasks: [tasks.py]
inputs: {ending: string}
steps:
  - {id: gather, module: gather, cache: true, inputs: {token: "Bearer ${secrets.FORMAT_KEY}"}, outputs: {found: found}}
  - {id: each, foreach: [1, 2], retries: 1, retry_delay_seconds: 0, module: work, inputs: {n: "${item}"}, outputs: {n: doubled}}
  - {id: review, if: initial_input.ending == "wait", module: approval, outputs: {by: by}}
  - {id: last, module: finish, inputs: {ending: "${initial_input.ending}"}}
finally:
  - {id: tidy, module: log, inputs: {message: "${run.status}"}}
outputs:
  found: ${found}
  doubled: ${doubled}
