"""Writes one run into the journal, for the one process that holds it."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...engine.events import Event
from ...engine.result import RunResult, Usage
from ...engine.runtime import Call
from ...engine.tracker import Tracker
from ...tasks.secrets import Secrets
from ..local.run import Plan
from .database import Database
from .locks import Holder, cancel_request_path
from .replay import Record, Records
from .values import Packer, digest, dumps

CANCEL_POLL_SECONDS = 0.2


class Journal:
    """Get one from `holding.start` or `holding.take_over`, and use it inside `recording`."""

    def __init__(self, database: Database, run_id: str, secrets: Secrets, holder: Holder | None) -> None:
        self.database = database
        self.run_id = run_id
        self.run = 0
        self.packer = Packer(secrets)
        self.resumed = False
        self.records: Records = {}
        self.warnings: list[str] = []
        self.deadlines: dict[str, float] = {}
        self.attempts_written = 0
        self.holder = holder or Holder(database.directory)
        self._owns_holder = holder is None
        self._tracker = Tracker(secrets.mask)

    def release(self) -> None:
        if self._owns_holder:
            self.holder.release()

    @contextmanager
    def recording(self, tracker: Tracker, cancel: Callable[[], None]) -> Iterator[None]:
        """Store the steps of `tracker` as they change, and call `cancel` if another process asks for it."""
        self._tracker, over = tracker, threading.Event()
        request = cancel_request_path(self.database.directory, self.run_id)

        def watch() -> None:
            while not over.wait(CANCEL_POLL_SECONDS):
                if os.path.exists(request):
                    cancel()
                    break

        if os.path.exists(request):
            cancel()
        else:
            threading.Thread(target=watch, name="tejun-cancel", daemon=True).start()
        try:
            yield
        finally:
            over.set()
            with suppress(OSError):
                os.remove(request)
            self.release()

    def pack_plan(self, plan: Plan) -> str:
        portable, workflow = self.database.portable, plan.workflow
        return dumps(
            {
                "directory": portable(plan.directory),
                "tasks": [portable(source) for source in plan.tasks],
                "sources": self.packer.pack(
                    {portable(path): each.source.text for path, each in workflow.files.items()}, lossy=True
                ),
                "inputs": self.packer.pack(plan.inputs, lossy=True),
                "env": self.packer.pack(plan.facts.env, lossy=True),
                "started_at": plan.facts.started_at,
                "url": plan.facts.url,
            }
        )

    def describe(self, call: Call) -> dict[str, Any]:
        """What is stored about a call, with the fingerprint that tells whether a record still answers it."""
        step, pack = call.definition, self.packer.pack
        inputs, config = pack(call.inputs, lossy=True), pack(call.config, lossy=True)
        essence = [step.module, sorted(inputs, key=_by_name), sorted(config, key=_by_name), call.cleanup]
        described = {"module": step.module, "fingerprint": digest(dumps(essence)), "inputs": inputs}
        optional = {"config": config, "handling": call.handling, "cleanup": call.cleanup}
        described.update((key, value) for key, value in optional.items() if value)
        return described if step.idempotent else described | {"idempotent": False}

    def begin(
        self, path: str, step: str, attempt: int, call: dict[str, Any], stale: list[Record], started: float
    ) -> int:
        """Record that an attempt is about to start, in place of the `stale` ones."""
        self.attempts_written += 1
        row = self.run, self.attempts_written, path, step, attempt, started, dumps(call)
        with self._writing(durable="idempotent" in call) as connection:
            self.forget(connection, stale)
            connection.execute("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, 'running', 0, ?, NULL, ?, NULL)", row)
            self._write_steps(connection)
        return self.attempts_written

    def end(self, number: int, status: str, outcome: dict[str, Any], *, durable: bool = False) -> None:
        with self._writing(durable=durable) as connection:
            connection.execute(
                "UPDATE attempts SET status = ?, ended = ?, outcome = ? WHERE run = ? AND number = ?",
                (status, time.time(), dumps(outcome), self.run, number),
            )

    def forget(self, connection: sqlite3.Connection, records: list[Record]) -> None:
        if records:
            rows = [(self.run, record.number) for record in records]
            connection.executemany("UPDATE attempts SET forgotten = 1 WHERE run = ? AND number = ?", rows)

    def note(self, event: Event) -> None:
        """Keep what a task logs or spends. Spending is written at once, as a budget must survive a crash."""
        if event.kind in ("log", "usage") and event.attempt:
            row = (
                self.run,
                event.path,
                event.step,
                event.attempt,
                event.time,
                event.kind,
                dumps(dict(event.data)),
            )
            with self._writing() as connection:
                connection.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def spending(self) -> list[tuple[str, dict[str, Any]]]:
        """The path and usage of every model call so far, forgotten attempts included."""
        rows = self.database.query("SELECT path, data FROM notes WHERE run = ? AND kind = 'usage'", self.run)
        return [(row["path"], json.loads(row["data"])) for row in rows]

    def flush(self) -> None:
        if self._tracker.changed:
            with self._writing() as connection:
                self._write_steps(connection)

    def end_run(self, result: RunResult) -> None:
        if self.resumed:
            result.usage = None
            for _, usage in self.spending():
                result.usage = (result.usage or Usage()).plus(**usage)
        summary = {
            "outputs": self.packer.pack(result.outputs, lossy=True),
            "variables": self.packer.pack(result.variables, lossy=True),
            "error": result.error and result.error._asdict(),
            "last_error_message": result.get("last_error_message"),
            "waiting": result.waiting,
            "usage": result.usage,
            "seconds": result.seconds,
        }
        deadline = min(
            (self.deadlines[each.path] for each in result.waiting if each.path in self.deadlines),
            default=None,
        )
        with self._writing() as connection:
            self._write_steps(connection)
            connection.execute(
                "UPDATE runs SET status = ?, holder = NULL, ended = ?, deadline = ?, summary = ? WHERE number = ?",
                (result.status, None if result.waiting else time.time(), deadline, dumps(summary), self.run),
            )

    @contextmanager
    def _writing(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        with self.database.transaction(durable=durable) as connection:
            self.packer.write_blobs(connection, self.run)
            yield connection

    def _write_steps(self, connection: sqlite3.Connection) -> None:
        steps, changed = self._tracker.steps, self._tracker.changed
        rows = [(self.run, position, dumps(steps[position].to_record())) for position in changed]
        connection.executemany("INSERT OR REPLACE INTO steps VALUES (?, ?, ?)", rows)
        changed.clear()


def _by_name(pair: list[Any]) -> str:
    return str(pair[0])
