workflow_name: CsvEnrich
description: Look up each row of a CSV file in a rate-limited API, with the failures in a second file.
directory: .  # Paths of data start at this file's folder.
tasks: [tasks.py]

inputs:
  file: {type: string, default: rows.csv, description: The CSV file to read.}
  column: {type: string, default: domain, description: The column to look up.}
  url: {type: string, default: "http://127.0.0.1:8766", description: Your API. The default is sample_api.py.}
  output: {type: string, default: enriched.csv}
  failures: {type: string, default: failures.csv}

steps:
  - id: read
    module: file.read
    inputs:
      path: ${initial_input.file}
      format: csv
    outputs: {content: rows}

  - id: pick_column
    module: PickColumn
    inputs:
      rows: ${rows}
      column: ${initial_input.column}
    outputs: {values: wanted}

  # Each answer is journaled, so after a crash or Ctrl-C `tejun resume last` asks only for the rest.
  - id: look_up
    module: http
    foreach: ${wanted}
    max_concurrency: 8
    rate_limit: 100/second                  # set this to what your API allows
    retries: 3                              # a 429 waits as long as its Retry-After says; a 404 is not retried
    retry_delay_seconds: 1
    timeout_seconds: 30
    max_item_failures: unlimited
    inputs:
      url: ${initial_input.url}/lookup
      query:
        q: ${item}
    outputs: {json: replies}

  - id: merge
    module: MergeReplies
    inputs:
      rows: ${rows}
      column: ${initial_input.column}
      replies: ${zip(wanted, replies)}
      errors: ${steps.look_up.errors}
    outputs: {enriched: enriched, failed: failed}

  - id: write_enriched
    module: file.write
    inputs:
      path: ${initial_input.output}
      format: csv
      content: ${enriched}

  - id: write_failures
    module: file.write
    inputs:
      path: ${initial_input.failures}
      format: csv
      content: ${failed}

outputs:
  enriched: ${len(enriched)}
  failed: ${len(failed)}
