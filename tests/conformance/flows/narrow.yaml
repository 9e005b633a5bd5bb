steps:
  - id: both
    max_concurrency: 1
    parallel:
      - {id: left, foreach: [1, 2], module: echo, inputs: {v: "${item}"}, outputs: {v: left}}
      - {id: right, foreach: [3], module: async_nap, inputs: {seconds: 0, value: "${item}"}, outputs: {value: right}}
outputs:
  all: ${left + right}
