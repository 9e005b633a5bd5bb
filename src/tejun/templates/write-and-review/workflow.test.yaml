# The models are mocked, so these need no key.
workflow: workflow.yaml
tests:
  - name: a draft is revised until it is approved
    inputs: {model: gemini/first, fallback: ollama/second}
    mocks: &mocks
      write: [{outputs: {text: Rough.}}, {outputs: {text: Polished.}}]
      criticise:
        - outputs: {data: {approved: false, problems: Too rough.}}
        - outputs: {data: {approved: true, problems: ""}}
      save: {outputs: {path: draft.md}}
    expect:
      outputs: {rounds: 2, approved: true}
      calls:
        write: {model: [gemini/first, ollama/second]}
        save: {content: Polished.}

  - name: the third draft is kept even if the editor is not content
    inputs: {model: gemini/first}
    mocks:
      <<: *mocks
      criticise: {outputs: {data: {approved: false, problems: Still dull.}}}
    expect:
      outputs: {rounds: 3, approved: false, problems: Still dull.}
