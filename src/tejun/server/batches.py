"""Keeps webhook events in the journal until their batch goes quiet, then starts one run with them all."""

import json
import logging
import time
from typing import Any

from tejun.control.pool import Dispatcher, QueueFull
from tejun.control.workflow_folder import WorkflowFolder
from tejun.language import ExpressionError, Webhook, WorkflowError, to_text
from tejun.storage.store import Store

from .triggers import Trigger, value_of

log = logging.getLogger(__name__)

MAX_EVENTS = 1000
"""A batch this large starts without waiting, or a key that never goes quiet would never start."""
RETRY_SECONDS = 30

_BATCH = "file = ? AND origin = ? AND key = ?"


class Batches:
    def __init__(self, library: WorkflowFolder, dispatcher: Dispatcher, store: Store) -> None:
        self._library = library
        self._dispatcher = dispatcher
        self._database = store.database
        self._not_before: dict[tuple[str, str], float] = {}

    def add(self, trigger: Trigger[Webhook], key: Any, event: Any) -> None:
        row = trigger.file, trigger.origin, json.dumps(to_text(key)), time.time(), json.dumps(event)
        self._database.query("INSERT INTO batched (file, origin, key, time, event) VALUES (?, ?, ?, ?, ?)", *row)

    def count(self, trigger: Trigger[Webhook]) -> int:
        """How many events wait for this trigger."""
        sql = "SELECT count(*) FROM batched WHERE file = ? AND origin = ?"
        return int(self._database.query(sql, trigger.file, trigger.origin)[0][0])

    def tick(self, now: float, *, edited: bool = False) -> None:
        """Start the batches that are due. One that cannot start keeps its events, until an edit mends that."""
        if edited:
            self._not_before.clear()
        for trigger in self._library.triggers(Webhook):
            if now >= self._not_before.get((trigger.file, trigger.origin), 0):
                for key in self._due(trigger, now):
                    self._try_to_start(trigger, key, now)

    def _due(self, trigger: Trigger[Webhook], now: float, key: str | None = None) -> list[str]:
        quiet_since = now - (trigger.rule.batch.quiet_seconds if trigger.rule.batch else 0)
        sql = (
            f"SELECT key FROM batched WHERE {_BATCH if key else 'file = ? AND origin = ? AND ? IS NULL'}"
            " GROUP BY key HAVING max(time) <= ? OR count(*) >= ? ORDER BY min(number)"
        )
        rows = self._database.query(sql, trigger.file, trigger.origin, key, quiet_since, MAX_EVENTS)
        return [row["key"] for row in rows]

    def _try_to_start(self, trigger: Trigger[Webhook], key: str, now: float) -> None:
        batch = trigger.file, trigger.origin, key
        try:
            with self._dispatcher.admitting() as admission:
                if not self._due(trigger, now, key):  # An event has come in meanwhile.
                    return
                sql = f"SELECT number, event FROM batched WHERE {_BATCH} ORDER BY number LIMIT ?"
                rows = self._database.query(sql, *batch, MAX_EVENTS)
                events = [json.loads(row["event"]) for row in rows]
                admission.start(trigger.runner, value_of(trigger.rule.inputs, {"events": events}), trigger.origin)
                self._database.query(f"DELETE FROM batched WHERE {_BATCH} AND number <= ?", *batch, rows[-1][0])
        except QueueFull:
            pass
        except (ExpressionError, WorkflowError) as error:
            self._not_before[trigger.file, trigger.origin] = now + RETRY_SECONDS
            log.error("%s keeps a batch of %s that cannot start: %s", trigger.file, trigger.origin, error)
