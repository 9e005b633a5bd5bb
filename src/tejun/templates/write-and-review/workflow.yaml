workflow_name: WriteAndReview
description: Have a model draft a text, criticise it and revise it, for at most three rounds.
directory: .  # Paths of data start at this file's folder.

inputs:
  model: {type: string, description: "PROVIDER/NAME, as in gemini/NAME."}
  fallback: {type: string, default: "", description: A model to use whenever the first one fails.}
  brief:
    type: string
    default: Explain to a new colleague, in about 150 words, why we keep our automation in Git.
    description: What to write, for whom and how long.
  output: {type: string, default: draft.md, description: The file to write.}

defaults: {retries: 2, timeout_seconds: 300}
budget: {max_tokens: 100000}

variables:
  models: ${[name for name in [initial_input.model, initial_input.fallback] if name]}
  draft: ""
  review: {approved: false, problems: ""}
  rounds: 0

steps:
  - id: improve
    while: not review.approved and rounds < 3
    steps:
      - id: write
        module: llm
        inputs:
          model: ${models}
          system: Write what the brief asks for, as Markdown. Answer with the text alone.
          messages:                         # in the first round the last two are empty, and so left out
            - {role: user, content: "${initial_input.brief}"}
            - {role: assistant, content: "${draft}"}
            - role: user
              content: ${draft and "Revise it. The editor says " + review.problems}
        outputs: {text: draft}

      - id: criticise
        module: llm
        inputs:
          model: ${models}
          system: You are a strict editor. Approve only a draft that is correct, clear and true to its brief.
          prompt: "Brief:\n${initial_input.brief}\n\nDraft:\n${draft}"
          fields:
            problems: {type: string, description: "What must change, if anything."}
            approved: boolean
        outputs: {data: review}

      - id: count
        module: set
        inputs:
          rounds: ${rounds + 1}

  - id: save
    module: file.write
    inputs:
      path: ${initial_input.output}
      content: ${draft}
    outputs: {path: saved_to}

outputs:
  file: ${saved_to}
  rounds: ${rounds}
  approved: ${review.approved}
  problems: ${review.problems}
