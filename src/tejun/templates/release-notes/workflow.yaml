workflow_name: ReleaseNotes
description: Turn a Git repository's history since the last tag into Markdown release notes.
directory: .  # Paths of data start at this file's folder.
tasks: [tasks.py]

inputs:
  repository: {type: string, default: ., description: A folder of the Git repository.}
  since: {type: string, default: "", description: Start after this tag or commit. By default the last tag.}
  until: {type: string, default: HEAD, description: End at this tag or commit.}
  title: {type: string, default: Release notes}
  output: {type: string, default: RELEASE_NOTES.md, description: The file to write.}

variables:
  since: ${initial_input.since}

steps:
  # From the parent of `until`, so that notes for a tag start at the tag before it.
  - id: last_tag
    module: shell
    if: since == ""
    inputs:
      command: [git, describe, --tags, --abbrev=0, --end-of-options, "${initial_input.until}^"]
      cwd: ${initial_input.repository}
      check: false                          # with no tag, `since` stays empty: the whole history
    outputs: {stdout: since}

  - id: history
    module: shell
    inputs:
      command:
        - git
        - log
        - -z
        - --no-merges
        - --no-show-signature
        - --format=%h%n%aN%n%s%n%b
        - --end-of-options
        - ${since and since + ".."}${initial_input.until}
        - --
      cwd: ${initial_input.repository}
    outputs: {stdout: log}

  - id: compose
    module: ComposeNotes
    inputs:
      title: ${initial_input.title}
      since: ${since}
      log: ${log}
    outputs: {markdown: notes, commits: commits}

  - id: save
    module: file.write
    inputs:
      path: ${initial_input.output}
      content: ${notes}
    outputs: {path: saved_to}

outputs:
  commits: ${commits}
  file: ${saved_to}
