"""Results kept across runs, for steps with `cache`."""

import json
import marshal
import os
import time
from typing import Any

from tejun.engine.runtime import Call
from tejun.language import Step, WorkflowError, expressions_in
from tejun.tasks.catalog import Catalog
from tejun.tasks.definition import Task
from tejun.tasks.secrets import Secrets

from .codec import Unstorable, decode, encode
from .packing import digest, dumps
from .restoring import Unchanged
from .store import Store


class Cache:
    def __init__(self, store: Store, catalog: Catalog, secrets: Secrets, directory: str) -> None:
        self._database = store.database
        self._catalog = catalog
        self._secrets = secrets
        self._directory = store.portable(os.path.abspath(directory))  # Relative paths in the inputs start here.
        self._sources: dict[Task, str] = {}

    def look_up(self, call: Call) -> tuple[str | None, dict[str, Any] | None]:
        """The key to `put` the call's result under, if it is to be cached, and the result that is there already."""
        step = call.definition
        task = step.cache and self._catalog.find(step.module, call.workflow)
        key = self._key(call, task) if task else None
        return key, self._get(key, step.cache.ttl_seconds, _secrets_read_by(step)) if key and step.cache else None

    def put(self, key: str, outputs: dict[str, Any]) -> None:
        stored = dumps(encode(outputs, self._secrets, salt=key))
        with self._database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO cache VALUES (?, ?, ?)", (key, time.time(), stored))

    def _key(self, call: Call, task: Task) -> str | None:
        """None for a call whose inputs cannot be told apart from another's."""
        if task not in self._sources:
            self._sources[task] = digest("built-in" if task.traits.cache_ignores_source else _source_of(task.target))
        try:
            values = encode([sorted(call.config.items()), sorted(call.inputs.items())], self._secrets, salt=task.name)
        except Unstorable:
            return None
        return digest(dumps([task.name, self._sources[task], self._directory, values]))

    def _get(self, key: str, ttl_seconds: float | None, given: str) -> dict[str, Any] | None:
        oldest = 0 if ttl_seconds is None else time.time() - ttl_seconds
        for row in self._database.query("SELECT outputs FROM cache WHERE key = ? AND stored > ?", key, oldest):
            try:
                return dict(decode(json.loads(row["outputs"]), Unchanged(self._secrets, given)))
            except (WorkflowError, ValueError):  # It holds a secret that is unset or has changed, or is damaged.
                return None
        return None


def _secrets_read_by(step: Step) -> str:
    return " ".join(each.text for each in expressions_in([step.inputs, step.config]) if each.is_secret)


def _source_of(target: Any) -> str:
    import inspect

    try:
        return inspect.getsource(target)
    except (OSError, TypeError):
        code = getattr(getattr(target, "execute", target), "__code__", None)
        return marshal.dumps(code).hex() if code else repr(target)
