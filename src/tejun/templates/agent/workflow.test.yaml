# The model is mocked, so this needs no key. The tool has tests of its own, in tools/.
workflow: workflow.yaml
tests:
  - name: a busy model is asked again
    inputs: {model: gemini/any}
    mocks:
      answer:
        - error: overloaded
        - outputs: {text: "4,200 yen.", usage: {input_tokens: 900, output_tokens: 60}}
    expect:
      outputs: {answer: "4,200 yen.", tokens: 960}
      calls:
        answer: {tools: [search_products, tools/quote.yaml]}
