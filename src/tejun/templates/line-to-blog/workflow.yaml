workflow_name: LineToBlog
description: Turn short notes into a blog post with a thumbnail, and say where it is.
tasks: [tasks.py]

inputs:
  notes:
    type: string
    default: ""
    description: A text file of notes with empty lines between them. By default, the sample in notes.txt.
  user_id: {type: integer, default: 1, description: Whose messages to use.}
  message_ids:
    type: array
    default: []
    description: Messages already in the database, to use instead of a file of notes.
  database: {type: string, default: messages.db, description: The SQLite file of users and messages.}

variables:
  message_ids: ${initial_input.message_ids}

steps:
  - id: import_notes
    module: NoteImporter
    if: not message_ids
    config:
      database: ${initial_input.database}
    inputs:
      path: ${initial_input.notes}
      user_id: ${initial_input.user_id}
    outputs: {message_ids: message_ids}
    on_failure: handle_error

  - id: fetch_data
    module: DatabaseFetcher
    config:
      database: ${initial_input.database}
    inputs:
      user_id: ${initial_input.user_id}
      message_ids: ${message_ids}
    outputs: {user: user_data, messages: messages_data}
    on_failure: handle_error

  - id: generate_content
    module: ArticleContentGenerator
    retries: 2
    retry_delay_seconds: 10
    inputs:
      messages: ${messages_data}
    outputs: {title: article_title, content: article_content}
    on_failure: handle_error

  # The post goes out with or without a thumbnail. THUMBNAIL=off skips it.
  - id: add_thumbnail
    module: ThumbnailGenerator
    if: default(env.THUMBNAIL, true)
    inputs:
      title: ${article_title}
      content: ${article_content}
    outputs: {enhanced_content: final_content}
    on_success: publish
    on_failure: publish

  - id: publish
    module: HatenaPublisher
    retries: 1
    config:
      folder: site
    inputs:
      title: ${article_title}
      # `final_content` is not set when the thumbnail failed or was skipped.
      content: ${default(final_content, article_content)}
    outputs: {url: published_url}
    on_failure: handle_error

  - id: notify_user
    module: LineNotifier
    inputs:
      user: ${user_data}
      message: "Your post is ready: ${published_url}"
    on_success: end

  - id: handle_error
    module: LineNotifier
    inputs:
      # `user_data` is not set when the run failed before or while fetching it.
      user: ${default(user_data, null)}
      message: "No post was made: ${last_error_message}"

outputs:
  title: ${article_title}
  url: ${published_url}
