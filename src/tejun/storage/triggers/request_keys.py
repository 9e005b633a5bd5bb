"""The `Idempotency-Key` of each request that started a run, so that the same request starts no second one."""

import time
from typing import NamedTuple

from tejun.storage.database import Database
from tejun.storage.values.packing import digest

REMEMBER_SECONDS = 24 * 3600


class KeyedRequest(NamedTuple):
    run_id: str
    is_same: bool
    """Whether the earlier request had the same body."""


class RequestKeys:
    """Use it in the transaction that starts the run, so that both happen or neither."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def earlier(self, key: str, body: str) -> KeyedRequest | None:
        self._database.query("DELETE FROM request_keys WHERE time < ?", time.time() - REMEMBER_SECONDS)
        rows = self._database.query("SELECT run, body FROM request_keys WHERE digest = ?", digest(key))
        return KeyedRequest(rows[0]["run"], rows[0]["body"] == digest(key + body)) if rows else None

    def remember(self, key: str, body: str, run_id: str) -> None:
        # Only the client knows the key, so the body's digest gives no way to guess a secret input.
        row = digest(key), time.time(), digest(key + body), run_id
        self._database.query("INSERT INTO request_keys VALUES (?, ?, ?, ?)", *row)
