workflow_name: Agent
description: Let a model answer a question with your own tasks and workflows as its tools, within a budget.
directory: .  # Paths of data start at this file's folder.
tasks: [tasks.py]

inputs:
  model: {type: string, description: "PROVIDER/NAME, as in gemini/NAME."}
  question: {type: string, default: "What do three packs of green tea cost, delivered?"}

# To limit money instead, add your provider's prices for a million tokens:
#   max_cost: 0.10
#   prices: {gemini/NAME: {input: 0.30, output: 2.50}}
budget:
  max_tokens: 30000

steps:
  - id: answer
    module: llm
    retries: 2                              # a retry starts afresh, which is safe as these tools only read
    timeout_seconds: 300
    inputs:
      model: ${initial_input.model}
      system: You work in a tea shop. Get every fact and figure from your tools, and say so if they have none.
      prompt: ${initial_input.question}
      tools: [search_products, tools/quote.yaml]
      max_turns: 8
    outputs: {text: answer, usage: usage}

outputs:
  answer: ${answer}
  tokens: ${usage.input_tokens + usage.output_tokens}
