workflow_name: LineToBlog
description: Turn LINE messages or short notes into a blog post with a thumbnail, and say where it is.
directory: .  # Paths of data start at this file's folder.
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
  events: {type: array, default: [], description: LINE's webhook events. The trigger gives them.}
  database: {type: string, default: messages.db, description: The SQLite file of users and messages.}

# Under `tejun serve`, messages sent within two minutes of each other become one post.
triggers:
  - webhook: line
    verify: line
    secret: ${secrets.LINE_CHANNEL_SECRET}
    each: ${request.json.events}
    # Anyone can write to a LINE account, so only your own messages, outside groups, are used.
    if: >-
      event.type in ["message", "messageEdited", "unsend"]
      and event.source.type == "user" and event.source.userId == env.LINE_USER_ID
    batch: {key: "${event.source.userId}", quiet_seconds: 120}
    inputs:
      events: ${events}

defaults: {retries: 2, retry_delay_seconds: 10}

variables:
  user_id: ${initial_input.user_id}
  message_ids: ${initial_input.message_ids}
  live: ${lower(trim(default(env.BLOG_MODE, "preview"))) == "live"}

steps:
  - id: import_events
    module: LineImporter
    if: initial_input.events
    config: &database
      database: ${initial_input.database}
    inputs:
      events: ${initial_input.events}
    outputs: {user_id: user_id, message_ids: message_ids}
    on_success:
      - {when: initial_input.events and not message_ids, goto: end}   # only stickers, or all unsent
    on_failure: handle_error

  - id: import_notes
    module: NoteImporter
    if: not message_ids
    retries: 0                      # a mistyped path does not get better
    config: *database
    inputs:
      path: ${initial_input.notes}
      user_id: ${user_id}
    outputs: {message_ids: message_ids}
    on_failure: handle_error

  - id: fetch_data
    module: DatabaseFetcher
    config: *database
    inputs:
      user_id: ${user_id}
      message_ids: ${message_ids}
    outputs: {user: user_data, texts: texts, photos: photos}
    on_failure: handle_error

  - id: check_settings
    module: SettingsChecker
    if: live
    inputs:
      settings:
        BLOG_MODEL: ${default(env.BLOG_MODEL, null)}
        HATENA_BLOG: ${default(env.HATENA_BLOG, null)}
        HATENA_ID: ${default(env.HATENA_ID, null)}
    on_failure: handle_error

  - id: generate_content
    module: ArticleContentGenerator
    config:
      model: ${default(env.BLOG_MODEL, null)}
    inputs:
      texts: ${texts}
      photos: ${photos}
    outputs: {title: article_title, text: article_text, content: article_content}
    on_failure: handle_error

  # With APPROVAL=on, nothing is made public until you have read the post, not even a photo.
  - id: review
    if: default(env.APPROVAL, false)
    steps:
      - id: ask_user
        module: LineNotifier
        config: &line
          live: ${live}
          owner: ${default(env.LINE_USER_ID, null)}
        inputs:
          user: ${user_data}
          message: "${article_title}\n\n${article_text}\n\nTo publish: ${run.url or 'tejun approve ' + run.id}"
        on_failure: continue
      - id: approve
        module: approval
        inputs:
          message: "Publish this?\n\n${article_title}\n\n${article_text}"
    on_failure: handle_error

  - id: add_photos
    module: PhotoUploader
    foreach: ${photos}
    config:
      live: ${live}
    inputs:
      photo: ${item}
      title: ${article_title}
    outputs: {figure: figures}
    on_failure: handle_error

  # The post goes out with or without a thumbnail. THUMBNAIL=off skips it.
  - id: add_thumbnail
    module: ThumbnailGenerator
    if: default(env.THUMBNAIL, true)
    retries: 0
    config:
      live: ${live}
      model: ${default(env.BLOG_IMAGE_MODEL, null)}
    inputs:
      title: ${article_title}
      content: ${article_content}
    outputs: {enhanced_content: final_content}
    on_success: publish
    on_failure: publish

  # Safe to retry and resume: `hatena.publish` never posts twice.
  - id: publish
    module: HatenaPublisher
    config:
      live: ${live}
      blog: ${default(env.HATENA_BLOG, null)}
      folder: site
    inputs:
      title: ${article_title}
      # `final_content` is not set when the thumbnail failed or was skipped.
      content: ${default(final_content, article_content)}
      figures: ${figures}
    outputs: {url: published_url}
    on_failure: handle_error

  - id: notify_user
    module: LineNotifier
    config: *line
    inputs:
      user: ${user_data}
      message: "Your post is ready: ${published_url}"
    on_success: end

  - id: handle_error
    module: LineNotifier
    config: *line
    inputs:
      # `user_data` is not set when the run failed before or while fetching it.
      user: ${default(user_data, null)}
      message: "Your post could not be finished: ${last_error_message}"

# Null when the messages held nothing to post.
outputs:
  title: ${default(article_title, null)}
  url: ${default(published_url, null)}
