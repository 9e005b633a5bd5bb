workflow: workflow.yaml
tests:
  - name: commits since the last tag are sorted into sections
    real: [compose]
    mocks:
      last_tag: {outputs: {stdout: v1.0}}
      history: {outputs: {stdout: "b2b2b2b\nAda\nfix(parser): accept tabs\n\0a1a1a1a\nKen\nAdd a dark theme\n\0"}}
      save: {outputs: {path: RELEASE_NOTES.md}}
    expect:
      outputs: {commits: 2}
      calls:
        save:
          content: |
            # Release notes

            2 commits since v1.0, by Ada, Ken.

            ## Added

            - Add a dark theme (a1a1a1a)

            ## Fixed

            - parser: accept tabs (b2b2b2b)

  - name: a given start is used as it is
    inputs: {since: v0.9}
    real: [compose]
    mocks:
      history: {outputs: {stdout: ""}}
      save: {outputs: {path: RELEASE_NOTES.md}}
    expect:
      path: [history, compose, save]
      outputs: {commits: 0}
