workflow_name: DailyDigest
description: Page through an API, and write a digest of the items that no earlier run has seen.
directory: .  # Paths of data start at this file's folder.

inputs:
  url: {type: string, default: "http://127.0.0.1:8765", description: Your API. The default is sample_api.py.}
  database: {type: string, default: seen.db, description: The SQLite file that remembers what was seen.}

variables:
  ids: []
  page: 1

defaults: {retry_delay_seconds: 1, timeout_seconds: 30}

steps:
  - id: each_page
    while: page != null
    steps:
      - id: fetch_page
        module: http
        retries: 3
        inputs:
          url: ${initial_input.url}/items
          query:
            page: ${page}
        outputs: {json: listing}
      - id: turn_page
        module: set
        inputs:
          ids: ${ids + [str(item.id) for item in listing.items]}
          page: ${default(listing.next_page, null)}

  - id: drop_seen
    module: sql
    inputs:
      database: ${initial_input.database}
      query: |
        CREATE TABLE IF NOT EXISTS seen (id TEXT PRIMARY KEY);
        SELECT value AS id FROM json_each(:ids) WHERE value NOT IN seen ORDER BY key
      params:
        ids: ${to_json(unique(ids))}
    outputs: {rows: fresh}

  # An item that fails is not remembered, so the next run tries it again.
  - id: read_item
    module: http
    foreach: ${fresh}
    max_concurrency: 5
    retries: 3
    max_item_failures: unlimited
    inputs:
      url: ${initial_input.url}/items/${url_quote(item.id)}
    outputs: {json: replies}

  - id: collect
    module: set
    inputs:
      items: ${[reply for reply in replies if reply]}
      read_ids: ${[row.id for row, reply in zip(fresh, replies) if reply]}

  - id: any_news
    if: items
    then:
      # Named after the run, so that a second run on one day replaces nothing.
      - id: write_digest
        module: file.write
        inputs:
          path: digests/${format_date(run.started_at)}-${run.id}.txt
          content: ${join([join([item.title, item.summary, item.url, ""], "\n") for item in items], "\n")}
        outputs: {path: digest}
      # Last, so that no item counts as seen before it is in a digest.
      - id: remember
        module: sql
        inputs:
          database: ${initial_input.database}
          query: INSERT OR IGNORE INTO seen SELECT value FROM json_each(:ids)
          params:
            ids: ${to_json(read_ids)}
    else:
      - id: no_news
        module: log
        inputs: {message: There is nothing to put in a digest.}

outputs:
  new: ${len(items)}
  failed: ${len(fresh) - len(items)}
  digest: ${default(digest, null)}
