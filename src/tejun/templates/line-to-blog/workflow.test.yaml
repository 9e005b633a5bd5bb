# `tejun test` runs these with the database and the blog mocked, and without waiting between retries.
workflow: workflow.yaml
tests:
  - name: notes become a post
    real: [generate_content, add_thumbnail, notify_user]
    mocks: &mocks
      import_notes: {outputs: {message_ids: [1, 2]}}
      fetch_data:
        outputs:
          user: {id: 1, name: you}
          messages: [{text: First snow}, {text: It melted by noon.}]
      publish: {outputs: {url: "https://blog.example/first-snow"}}
      handle_error: {outputs: {}}
    expect:
      outputs: {title: First snow, url: "https://blog.example/first-snow"}
      calls:
        notify_user: {message: "Your post is ready: https://blog.example/first-snow"}

  - name: the post goes out without a thumbnail that failed
    real: [notify_user]
    mocks:
      <<: *mocks
      generate_content: {outputs: {title: First snow, content: <p>It melted.</p>}}
      add_thumbnail: {error: no picture today}
    expect:
      status: succeeded
      calls:
        publish: {content: <p>It melted.</p>}

  - name: a failed fetch is reported though the user is unknown
    inputs: {message_ids: [7]}
    mocks:
      fetch_data: {error: no such message}
      handle_error: {outputs: {}}
    expect:
      error: no such message
      path: [fetch_data, handle_error]
      calls:
        handle_error: {user: null, message: "No post was made: no such message"}
