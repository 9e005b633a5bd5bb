workflow: workflow.yaml
tests:
  - name: unseen items from every page go into the digest
    mocks: &mocks
      fetch_page:
        - outputs: {json: {items: [{id: 3}, {id: 2}], next_page: 2}}
        - outputs: {json: {items: [{id: 2}, {id: 1}], next_page: null}}
      drop_seen: {outputs: {rows: [{id: "3"}]}}
      read_item: {outputs: {json: {title: Three, summary: The third., url: "https://news.example/3"}}}
      write_digest: {outputs: {path: today.txt}}
      remember: {outputs: {}}
    expect:
      outputs: {new: 1, failed: 0, digest: today.txt}
      calls:
        drop_seen: {params: {ids: '["3", "2", "1"]'}}
        write_digest: {content: "Three\nThe third.\nhttps://news.example/3\n"}
        remember: {params: {ids: '["3"]'}}

  - name: an item that cannot be read is left for the next run
    mocks:
      <<: *mocks
      read_item: {error: the server is down}
    expect:
      outputs: {new: 0, failed: 1, digest: null}
