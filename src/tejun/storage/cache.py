"""Results kept across runs, for steps with `cache`."""

import json
import marshal
import os
import time
from typing import Any

from tejun.engine.runtime import Call
from tejun.language import WorkflowError
from tejun.tasks.definition import Task
from tejun.tasks.secrets import Secrets

from .codec import Unstorable, decode, encode
from .database import Database
from .packing import digest, dumps


class Cache:
    def __init__(self, database: Database, secrets: Secrets, directory: str) -> None:
        self._database = database
        self._secrets = secrets
        self._directory = database.portable(os.path.abspath(directory))  # Relative paths in the inputs start here.
        self._sources: dict[Task, str] = {}

    def key(self, call: Call, task: Task) -> str | None:
        """None for a call whose inputs cannot be told apart from another's."""
        if task not in self._sources:
            self._sources[task] = digest("built-in" if task.traits.cache_ignores_source else _source_of(task.target))
        try:
            values = encode([sorted(call.config.items()), sorted(call.inputs.items())], self._secrets)
        except Unstorable:
            return None
        return digest(dumps([task.name, self._sources[task], self._directory, values]))

    def get(self, key: str, ttl_seconds: float | None) -> dict[str, Any] | None:
        oldest = 0 if ttl_seconds is None else time.time() - ttl_seconds
        for row in self._database.query("SELECT outputs FROM cache WHERE key = ? AND stored > ?", key, oldest):
            try:
                return dict(decode(json.loads(row["outputs"]), self._secrets))
            except (WorkflowError, ValueError):  # It holds a secret that is not set now, or is damaged.
                return None
        return None

    def put(self, key: str, outputs: dict[str, Any]) -> None:
        stored = dumps(encode(outputs, self._secrets))
        with self._database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", (key, time.time(), stored))


def _source_of(target: Any) -> str:
    import inspect

    try:
        return inspect.getsource(target)
    except (OSError, TypeError):
        code = getattr(getattr(target, "execute", target), "__code__", None)
        return marshal.dumps(code).hex() if code else repr(target)
