# Made by `tejun record`. Keep it beside the workflow, in a file named *.test.yaml.
workflow: digest.yaml
tests:
  - name: replay of run ae0afa71bf55
    run:
      id: ae0afa71bf55
      started_at: '2026-12-25T17:59:33+00:00'
    env:
      REGION: north
    inputs:
      topics: [tea, 'no']
    mocks:
      look_up[0]:
        outputs:
          hit:
            title: All about tea
            seen:
              $tejun: [date, "2026-01-02"]
            link: https://example.com/?key=***
      look_up[1]:
        - error: too many requests
          error_type: RetryableError
          retry_after: 0.01
        - outputs:
            hit:
              title: All about no
              seen:
                $tejun: [date, "2026-01-02"]
              link: https://example.com/?key=***
      picture:
        hangs: true
      summary:
        outputs:
          text: |-
            Tea is 1e3 years old.
            お茶 costs ${price}.
          signature:
            $tejun: [bytes, /wA=]
    expect:
      exact: true
      status: succeeded
      path: [look_up, picture, summary]
      calls:
        look_up[0]:
          - key: '***'
            query: tea
            region: north
        look_up[1]:
          - key: '***'
            query: 'no'
            region: north
          - key: '***'
            query: 'no'
            region: north
        picture:
          - query: slow
        summary:
          - prompt: |
              Summarise for run ae0afa71bf55:
              All about tea
              All about no
      config:
        summary:
          - tone: dry
      outputs:
        text: |-
          Tea is 1e3 years old.
          お茶 costs ${price}.
        first_seen:
          $tejun: [date, "2026-01-02"]
        signature:
          $tejun: [bytes, /wA=]
