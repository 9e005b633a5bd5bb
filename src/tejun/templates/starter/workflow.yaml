workflow_name: Hello
description: Greet some people and save the greetings to a file. A short start that runs offline.
directory: .  # Paths of data start at this file's folder.

# Give an input with `tejun run workflow.yaml -i greeting=Hi`.
inputs:
  greeting: {type: string, default: Hello}
  names: {type: array, default: [world, 世界]}

# Steps run from the top. Each calls a task (`tejun tasks` lists them) with its `inputs`.
steps:
  - id: greet
    module: set
    foreach: ${initial_input.names}         # once for each element, as `item`
    inputs:
      line: ${initial_input.greeting}, ${item}!
    outputs: {line: lines}                  # keeps the result's `line` in the variable `lines`

  - id: save
    module: file.write
    retries: 2                              # two more attempts if it fails
    retry_delay_seconds: 1
    inputs:
      path: greetings.txt
      content: ${join(lines, "\n")}
    outputs: {path: saved_to}
    on_success: end
    on_failure: explain                     # after the last attempt

  - id: explain
    module: log
    inputs:
      message: "Nothing was saved: ${last_error_message}"

# What a successful run prints.
outputs:
  greetings: ${lines}
  file: ${saved_to}
