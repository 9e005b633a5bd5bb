# `tejun test` runs these. A mock answers in place of a step, and retries do not wait.
workflow: workflow.yaml
tests:
  - name: everyone is greeted
    inputs: {greeting: Hi, names: [Ada, Ken]}
    mocks:
      save: {outputs: {path: greetings.txt}}
    expect:
      path: [greet, save]
      outputs: {greetings: ["Hi, Ada!", "Hi, Ken!"]}

  - name: a failure to save is explained
    mocks:
      save: {error: the disk is full}
    expect:
      error: the disk is full
      path: [greet, save, explain]
