inputs:
  topics: array
steps:
  - id: look_up
    module: Search
    foreach: ${initial_input.topics}
    max_concurrency: 2
    retries: 1
    retry_delay_seconds: 0
    inputs: {query: "${item}", key: "${secrets.SEARCH_KEY}", region: "${env.REGION}"}
    outputs: {hit: hits}
  - id: picture
    module: Search
    timeout_seconds: 0.1
    inputs: {query: slow}
    on_failure: continue
  - id: summary
    module: Writer
    config: {tone: dry}
    inputs:
      prompt: |
        Summarise for run ${run.id}:
        ${join([hit.title for hit in hits], "\n")}
    outputs: {text: text, signature: signature}
outputs:
  text: ${text}
  first_seen: ${hits[0].seen}
  signature: ${signature}
