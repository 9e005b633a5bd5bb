inputs: {token: string}
steps:
  - {id: build, module: echo, inputs: {size: "${len('Bearer ' + initial_input.token)}"}, outputs: {size: size}}
outputs:
  size: ${size}
