- id: tejun-check
  name: tejun check
  description: Find mistakes in workflows without running them. Give the folders to search in `args`.
  entry: tejun check
  args: [.]
  language: python
  files: (?i)\.(ya?ml|json|py)$
  pass_filenames: false

- id: tejun-graph
  name: tejun graph --check
  description: Fail if a diagram that `tejun graph --into` put in README.md is out of date.
  entry: tejun graph --check
  args: [--into, README.md]
  language: python
  files: (?i)\.(ya?ml|json|md)$
  pass_filenames: false
