inputs: {n: integer}
variables: {rest: []}
steps:
  - id: deeper
    if: initial_input.n != 0
    workflow: countdown.yaml
    inputs: {n: "${initial_input.n - 1}"}
    outputs: {seen: rest}
outputs:
  seen: ${[initial_input.n] + rest}
