inputs:
  n: integer
  label: {default: twice}
steps:
  - {id: positive, module: check, inputs: {ok: "${initial_input.n > 0}", value: "${initial_input.n}"}}
  - {id: multiply, module: set, inputs: {doubled: "${initial_input.n * 2}", sees: "${default(private, 'nothing')}"}}
finally:
  - {id: tidy, module: echo, inputs: {status: "${run.status}"}}
outputs:
  doubled: ${doubled}
  label: ${initial_input.label}
  sees: ${sees}
