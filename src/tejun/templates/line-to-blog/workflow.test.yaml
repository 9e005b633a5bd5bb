# `tejun test` runs these with every step mocked, so they post nothing whatever your settings are.
workflow: workflow.yaml
tests:
  - name: notes become a post
    mocks: &mocks
      import_notes: {outputs: {message_ids: [1, 2]}}
      fetch_data:
        outputs: {user: {id: 1}, texts: [First snow, It melted.], photos: []}
      check_settings: {outputs: {}}
      generate_content: {outputs: {title: First snow, text: It melted., content: <p>It melted.</p>}}
      ask_user: {outputs: {}}
      approve: {outputs: {}}
      add_thumbnail: {outputs: {enhanced_content: <img><p>It melted.</p>}}
      publish: {outputs: {url: "https://blog.example/first-snow"}}
      notify_user: {outputs: {}}
      handle_error: {outputs: {}}
    expect:
      outputs: {title: First snow, url: "https://blog.example/first-snow"}
      calls:
        notify_user: {message: "Your post is ready: https://blog.example/first-snow"}

  - name: a photo from LINE is in the post
    inputs: {events: [{type: message}]}
    mocks:
      <<: *mocks
      import_events: {outputs: {user_id: 2, message_ids: [3]}}
      fetch_data:
        outputs: {user: {id: 2}, texts: [], photos: [{media_type: image/jpeg}]}
      add_photos: {outputs: {figure: <figure>}}
    expect:
      calls:
        fetch_data: {user_id: 2, message_ids: [3]}
        publish: {figures: [<figure>]}

  - name: a sticker alone makes no post
    inputs: {events: [{type: message}]}
    mocks:
      <<: *mocks
      import_events: {outputs: {user_id: 2, message_ids: []}}
    expect:
      path: [import_events]

  - name: the post goes out without a thumbnail that failed
    mocks:
      <<: *mocks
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
        handle_error: {user: null, message: "Your post could not be finished: no such message"}
