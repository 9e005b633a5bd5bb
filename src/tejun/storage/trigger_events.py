"""What triggers remember across restarts: the keys that they have seen, and the events that wait for a batch.

A trigger is named by its workflow `file`, as `Store.portable` gives it, and its `origin`.
"""

import hashlib
import json
import time
from typing import Any

from .database import Database

REMEMBER_SECONDS = 30 * 24 * 3600
MAX_EVENTS = 1000
"""A batch this large is due at once, or a key that never goes quiet would never start."""

_FIRST_OF_BATCH = "FROM batched WHERE file = ? AND origin = ? AND key = ? ORDER BY number LIMIT ?"


class TriggerEvents:
    """Call `is_new` and `take_batch` in the transaction that starts the run, so that both happen or neither."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def is_new(self, file: str, origin: str, key: str) -> bool:
        """Whether the trigger meets `key` for the first time. From now on it has met it."""
        digest = hashlib.sha256("\0".join([file, origin, key]).encode(errors="surrogatepass")).digest()[:16]
        with self._database.transaction() as connection:
            return connection.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (digest, time.time())).rowcount > 0

    def forget_old_keys(self, now: float) -> None:
        self._database.query("DELETE FROM seen WHERE time < ?", now - REMEMBER_SECONDS)

    def add(self, file: str, origin: str, key: str, event: Any) -> None:
        """Add an event to the batch of `key`."""
        sql = "INSERT INTO batched (file, origin, key, time, event) VALUES (?, ?, ?, ?, ?)"
        self._database.query(sql, file, origin, json.dumps(key), time.time(), json.dumps(event))

    def count(self, file: str, origin: str) -> int:
        """How many events wait, in all the trigger's batches."""
        rows = self._database.query("SELECT count(*) FROM batched WHERE file = ? AND origin = ?", file, origin)
        return int(rows[0][0]) if rows else 0

    def due(self, file: str, origin: str, quiet_since: float, key: str | None = None) -> list[str]:
        """The keys whose batch is full or has had no event since then, oldest first. With `key`, only that one."""
        only = [] if key is None else [json.dumps(key)]
        sql = (
            f"SELECT key FROM batched WHERE file = ? AND origin = ? {'AND key = ?' if only else ''}"
            " GROUP BY key HAVING max(time) <= ? OR count(*) >= ? ORDER BY min(number)"
        )
        return [json.loads(row[0]) for row in self._database.query(sql, file, origin, *only, quiet_since, MAX_EVENTS)]

    def take_batch(self, file: str, origin: str, key: str) -> list[Any]:
        """Remove and return the first `MAX_EVENTS` events of a batch."""
        batch = file, origin, json.dumps(key), MAX_EVENTS
        rows = self._database.query(f"SELECT event {_FIRST_OF_BATCH}", *batch)
        self._database.query(f"DELETE FROM batched WHERE number IN (SELECT number {_FIRST_OF_BATCH})", *batch)
        return [json.loads(row["event"]) for row in rows]
