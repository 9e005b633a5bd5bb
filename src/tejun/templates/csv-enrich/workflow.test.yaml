workflow: workflow.yaml
tests:
  - name: a row gains its reply's fields, after a retry if need be
    real: [pick_column, merge]
    mocks: &mocks
      read: {outputs: {content: [{company: Kita Coffee, domain: kita.example}]}}
      look_up: [{error: too many requests}, {outputs: {json: {employees: 6}}}]
      write_enriched: {outputs: {}}
      write_failures: {outputs: {}}
    expect:
      outputs: {enriched: 1, failed: 0}
      calls:
        write_enriched: {content: [{company: Kita Coffee, domain: kita.example, employees: 6}]}

  - name: a row that keeps failing goes to the second file
    real: [pick_column, merge]
    mocks:
      <<: *mocks
      look_up: {error: unknown domain}
    expect:
      outputs: {enriched: 0, failed: 1}
      calls:
        write_failures: {content: [{company: Kita Coffee, domain: kita.example, lookup_error: unknown domain}]}
