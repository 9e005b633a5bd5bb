"""The pipeline's tasks. A class is made with its step's `config`, and `execute` gets the step's `inputs`."""

import base64
import hashlib
import re
from html import escape
from pathlib import Path
from typing import Any

import blog_preview

from tejun import Context, PermanentError, service_registry, task, to_json

Values = dict[str, Any]

# Built-in tasks are plain functions, so ours can call them.
read_file = service_registry.get_module("file.read")
write_file = service_registry.get_module("file.write")
sql = service_registry.get_module("sql")

TABLES = """
    CREATE TABLE IF NOT EXISTS users (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY,
        user_id INTEGER NOT NULL REFERENCES users (id),
        source_id TEXT NOT NULL,  -- keeps a message that arrives twice from being stored twice
        text TEXT NOT NULL,
        UNIQUE (user_id, source_id)
    );
"""


class Module:
    def __init__(self, config: Values | None = None) -> None:
        self.config = config or {}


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
    """Reads a user and their messages, oldest first."""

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
        return {"user": users[0], "messages": messages}

    @classmethod
    def get_module_info(cls) -> Values:
        return {
            "inputs": {"user_id": "int", "message_ids": "list[int]"},
            "outputs": {"user": "dict", "messages": "list[dict]"},
        }


@task
class ArticleContentGenerator(Module):
    """Makes a title and an HTML body from messages."""

    def execute(self, inputs: Values, ctx: Context) -> Values:
        ctx.log("Preview mode: no model wrote this post. It is your notes, laid out.")
        title, content = blog_preview.compose([message["text"] for message in inputs["messages"]])
        return {"title": title, "content": content}

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"messages": "list[dict]"}, "outputs": {"title": "str", "content": "str"}}


@task
class ThumbnailGenerator(Module):
    """Puts a picture at the top of the body."""

    def execute(self, inputs: Values) -> Values:
        card = blog_preview.title_card(inputs["title"])
        source = f"data:image/svg+xml;base64,{base64.b64encode(card.encode()).decode()}"
        picture = f'<figure><img src="{source}" alt="{escape(inputs["title"])}"></figure>'
        return {"enhanced_content": f"{picture}\n{inputs['content']}"}

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"title": "str", "content": "str"}, "outputs": {"enhanced_content": "str"}}


@task
class HatenaPublisher(Module):
    """Publishes the post, as a page in `folder`."""

    def execute(self, inputs: Values, ctx: Context) -> Values:
        title, content = inputs["title"], inputs["content"]
        path = f"{self.config['folder']}/{blog_preview.file_name(title, content)}"
        written = write_file(path, blog_preview.page(title, content), ctx)
        return {"url": Path(written["path"]).as_uri()}

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"title": "str", "content": "str"}, "outputs": {"url": "str"}}


@task
class LineNotifier(Module):
    """Tells the user, in the run's log. `user` is null if the run failed before it knew who that is."""

    def execute(self, inputs: Values, ctx: Context) -> None:
        ctx.log(inputs["message"])

    @classmethod
    def get_module_info(cls) -> Values:
        return {"inputs": {"user": "dict | None", "message": "str"}, "outputs": {}}
