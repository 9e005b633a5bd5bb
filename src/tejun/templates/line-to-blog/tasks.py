"""The pipeline's tasks. A class is made with its step's `config`, and `execute` gets the step's `inputs`."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Any

import blog_html
import blog_preview

from tejun import Context, PermanentError, RetryableError, service_registry, task, to_json

Values = dict[str, Any]

# Built-in tasks are plain functions, so ours can call them.
read_file = service_registry.get_module("file.read")
write_file = service_registry.get_module("file.write")
sql = service_registry.get_module("sql")
llm = service_registry.get_module("llm")
image = service_registry.get_module("image")
line_content = service_registry.get_module("line.content")
line_push = service_registry.get_module("line.push")
hatena_publish = service_registry.get_module("hatena.publish")
hatena_upload = service_registry.get_module("hatena.upload")

TABLES = """
    CREATE TABLE IF NOT EXISTS users (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        line_id TEXT UNIQUE
    );
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY,
        user_id INTEGER NOT NULL REFERENCES users (id),
        source_id TEXT NOT NULL,  -- keeps a message that arrives twice from being stored twice
        text TEXT,
        photo BLOB,
        media_type TEXT,
        UNIQUE (user_id, source_id)
    );
"""


class Module:
    def __init__(self, config: Values | None = None) -> None:
        self.config = config or {}

    @property
    def live(self) -> bool:
        return bool(self.config.get("live"))

    def host(self, picture: Values, title: str, ctx: Context) -> str:
        """An address for a picture: on Fotolife when live, and else the picture itself."""
        if self.live:
            return str(hatena_upload(picture, ctx, title=title)["url"])
        return f"data:{picture['media_type']};base64,{base64.b64encode(picture['data']).decode()}"


@task
class LineImporter(Module):
    """Stores the texts and photos in one person's LINE events, and forgets those that were unsent."""

    ADD_USER = """
        INSERT OR IGNORE INTO users (name, line_id) VALUES ('you', :line_id);
        SELECT id FROM users WHERE line_id = :line_id
    """
    ADD = """
        INSERT OR IGNORE INTO messages (user_id, source_id, text, photo, media_type)
            VALUES (:user_id, :source_id, :text, :data, :media_type)
    """
    EDIT = "UPDATE messages SET text = :text WHERE user_id = :user_id AND source_id = :source_id"
    FORGET = "DELETE FROM messages WHERE user_id = :user_id AND source_id IN (:ids)"
    FIND = "SELECT id FROM messages WHERE user_id = :user_id AND source_id IN (:ids) ORDER BY id"

    def execute(self, inputs: Values, ctx: Context) -> Values:
        def query(statement: str, **params: Any) -> Any:
            return sql(self.config["database"], statement, ctx, params=params)["rows"]

        events = self.in_order(inputs["events"])
        user_id = query(TABLES + self.ADD_USER, line_id=events[0]["source"]["userId"])[0]["id"]
        unsent = [event["unsend"]["messageId"] for event in events if event["type"] == "unsend"]
        new = []
        for event in events:
            message = event.get("message", {})
            if event["type"] == "messageEdited":
                query(self.EDIT, user_id=user_id, source_id=message["id"], text=message.get("text"))
            elif message.get("id") not in unsent and (content := self.content_of(message, ctx)):
                query(self.ADD, user_id=user_id, source_id=message["id"], **content)
                new.append(message["id"])
        query(self.FORGET, user_id=user_id, ids=unsent)
        stored = query(self.FIND, user_id=user_id, ids=new)
        return {"user_id": user_id, "message_ids": [row["id"] for row in stored]}

    @staticmethod
    def in_order(events: list[Values]) -> list[Values]:
        """Events arrive in any order. Photos sent as one set stand together, by their `index`, whatever their times."""
        groups: dict[Any, list[tuple[int, Values]]] = {}
        for number, event in enumerate(sorted(events, key=lambda event: event["timestamp"])):
            photos = event.get("message", {}).get("imageSet") or {}
            groups.setdefault(photos.get("id", number), []).append((photos.get("index") or 0, event))
        return [event for group in groups.values() for _, event in sorted(group, key=lambda pair: pair[0])]

    def content_of(self, message: Values, ctx: Context) -> Values | None:
        """None for stickers, videos and the like."""
        if message.get("type") == "text":
            return {"text": message["text"], "data": None, "media_type": None}
        if message.get("type") == "image" and message["contentProvider"]["type"] == "line":
            return {"text": None, **line_content(message["id"], ctx)}
        return None

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"events": "list[dict]"}, "outputs": {"user_id": "int", "message_ids": "list[int]"}}


@task
class NoteImporter(Module):
    """Stores each paragraph of a text file as one message."""

    STORE = """
        INSERT OR IGNORE INTO users (id, name) VALUES (:user_id, 'you');
        INSERT OR IGNORE INTO messages (user_id, source_id, text)
            SELECT :user_id, :file || key, value FROM json_each(:notes);
        SELECT id FROM messages WHERE user_id = :user_id AND source_id GLOB :file || '*' ORDER BY id
    """

    def execute(self, inputs: Values, ctx: Context) -> Values:
        path = inputs.get("path") or str(ctx.workflow_directory / "notes.txt")
        text = read_file(path, ctx, format="text")["content"]
        notes = [note.strip() for note in re.split(r"\n\s*\n", text) if note.strip()]
        if not notes:
            raise PermanentError(f"{path} is empty; write some notes in it, with empty lines between them")
        file = f"notes:{hashlib.sha256(to_json(notes).encode()).hexdigest()[:16]}:"
        params = {"user_id": inputs["user_id"], "file": file, "notes": to_json(notes)}
        stored = sql(self.config["database"], TABLES + self.STORE, ctx, params=params)
        return {"message_ids": [row["id"] for row in stored["rows"]]}

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"path": "str", "user_id": "int"}, "outputs": {"message_ids": "list[int]"}}


@task
class DatabaseFetcher(Module):
    """Reads a user, and the texts and photos among their messages, oldest first."""

    USER = "SELECT * FROM users WHERE id = :user_id"
    MESSAGES = "SELECT * FROM messages WHERE user_id = :user_id AND id IN (:ids) ORDER BY id"

    def execute(self, inputs: Values, ctx: Context) -> Values:
        database, user_id, ids = self.config["database"], inputs["user_id"], inputs["message_ids"]
        users = sql(database, TABLES + self.USER, ctx, params={"user_id": user_id})["rows"]
        if not users:
            raise PermanentError(f"{database} has no user {user_id}")
        messages = sql(database, self.MESSAGES, ctx, params={"user_id": user_id, "ids": ids})["rows"]
        if missing := set(map(str, ids)) - {str(message["id"]) for message in messages}:
            raise PermanentError(f"user {user_id} has no message {', '.join(sorted(missing))} in {database}")
        return {
            "user": users[0],
            "texts": [message["text"] for message in messages if message["text"]],
            "photos": [{"data": m["photo"], "media_type": m["media_type"]} for m in messages if m["photo"]],
        }

    @classmethod
    def get_module_info(cls) -> Values:
        return {
            "inputs": {"user_id": "int", "message_ids": "list[int]"},
            "outputs": {"user": "dict", "texts": "list[str]", "photos": "list[dict]"},
        }


@task
class SettingsChecker(Module):
    """Fails if Hatena's key or one of the `settings` is missing, before a model is paid or a photo made public."""

    def execute(self, inputs: Values, ctx: Context) -> None:
        settings = inputs["settings"] | {"HATENA_API_KEY": ctx.secret("HATENA_API_KEY")}
        if missing := [name for name, value in settings.items() if not value]:
            raise PermanentError(f"live mode needs {', '.join(missing)}; see README.md, and then start a new run")

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"settings": "dict"}, "outputs": {}}


@task
class ArticleContentGenerator(Module):
    """Makes a title and an HTML body from texts and photos, with a `model` if one is named."""

    INSTRUCTIONS = (
        "Write a blog post from the author's notes and photos, in the first person and in the language of "
        "the notes. Keep to what the notes say and the photos show: invent nothing. Write the body as plain "
        "text, with an empty line between paragraphs, `# ` before a heading, `- ` before an item of a list, "
        "and no other markup."
    )

    def execute(self, inputs: Values, ctx: Context) -> Values:
        model = self.config.get("model")
        if not model:
            ctx.log("Preview mode: no model wrote this post. It is your notes, laid out.")
            title, content = blog_preview.compose(inputs["texts"] or ["Photos"])
            return {"title": title, "text": "\n\n".join(inputs["texts"]), "content": content}
        post = llm(
            model.split(","),
            ctx,
            system=self.INSTRUCTIONS,
            prompt="\n\n".join(inputs["texts"]) or "There are no notes, only these photos.",
            images=inputs["photos"],
            fields={"title": "string", "body": "string"},
        )["data"]
        if not (post["title"].strip() and post["body"].strip()):
            raise RetryableError("the model left the title or the body empty")
        return {"title": post["title"], "text": post["body"], "content": blog_html.layout(post["body"])}

    @classmethod
    def get_module_info(cls) -> Values:
        return {
            "inputs": {"texts": "list[str]", "photos": "list[dict]"},
            "outputs": {"title": "str", "text": "str", "content": "str"},
        }


@task
class PhotoUploader(Module):
    """Makes the HTML that shows a photo."""

    def execute(self, inputs: Values, ctx: Context) -> Values:
        return {"figure": blog_html.figure(self.host(inputs["photo"], inputs["title"], ctx))}

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"photo": "dict", "title": "str"}, "outputs": {"figure": "str"}}


@task
class ThumbnailGenerator(Module):
    """Puts a picture at the top of the body: by a `model` if one is named, or in a preview a title card."""

    PROMPT = "A warm, simple illustration without any lettering, for a blog post titled: {}"

    def execute(self, inputs: Values, ctx: Context) -> Values:
        title, model = inputs["title"], self.config.get("model")
        if model:
            picture = image(model.split(","), self.PROMPT.format(title), ctx, aspect_ratio="16:9")
        elif self.live:
            ctx.log("No thumbnail, as BLOG_IMAGE_MODEL names no model.")
            return {"enhanced_content": inputs["content"]}
        else:
            picture = {"data": blog_preview.title_card(title).encode(), "media_type": "image/svg+xml"}
        figure = blog_html.figure(self.host(picture, title, ctx), title)
        return {"enhanced_content": f"{figure}\n{inputs['content']}"}

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"title": "str", "content": "str"}, "outputs": {"enhanced_content": "str"}}


@task
class HatenaPublisher(Module):
    """Publishes the post: on `blog` when live, and else as a page in `folder`."""

    def execute(self, inputs: Values, ctx: Context) -> Values:
        title, content = inputs["title"], "\n".join([inputs["content"], *inputs.get("figures", [])])
        if self.live:
            return {"url": hatena_publish(self.config["blog"], title, content, ctx)["url"]}
        path = f"{self.config['folder']}/{blog_preview.file_name(title, content)}"
        written = write_file(path, blog_preview.page(title, content), ctx)
        return {"url": Path(written["path"]).as_uri()}

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"title": "str", "content": "str", "figures": "list[str]"}, "outputs": {"url": "str"}}


@task
class LineNotifier(Module):
    """Tells the user in the run's log and, when live, by LINE.

    `user` is null if the run failed before it knew who that is. The message then goes to the `owner`.
    """

    def execute(self, inputs: Values, ctx: Context) -> None:
        ctx.log(inputs["message"])
        if self.live and (to := (inputs["user"] or {}).get("line_id") or self.config.get("owner")):
            line_push(to, inputs["message"], ctx)

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"user": "dict | None", "message": "str"}, "outputs": {}}
