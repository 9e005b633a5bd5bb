"""Writes one run into the journal, for the one process that holds it.

Writes gather until `commit`, which comes before any task starts and before the run waits or ends. So an
attempt's end shares a commit with the next one's start, and nothing acts on a result that is not recorded.
Only the `steps` table, which is for display, may lag: a long run leaves it to a watcher thread.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from tejun.engine.events import Event
from tejun.engine.plan import Plan
from tejun.engine.result import RunResult, Usage
from tejun.engine.runtime import Call
from tejun.engine.tracker import Tracker
from tejun.tasks.secrets import Secrets

from .codec import encode
from .database import Database, StoreError
from .locks import Holder, cancel_request_path
from .packing import Packer, digest, dumps
from .steps import write_steps

if TYPE_CHECKING:
    from tejun.runtimes.journaled.replay import Record, Records

WATCH_SECONDS = 0.2
LONG_RUN_ATTEMPTS = 100


class Journal:
    """Get one from `holding.start` or `resuming.take_over`, and use it inside `recording`."""

    def __init__(self, database: Database, run_id: str, secrets: Secrets, holder: Holder | None) -> None:
        self.database = database
        self.run_id = run_id
        self.run = 0
        self.packer = Packer(secrets)
        self.resumed = False
        self.records: Records = {}
        self.warnings: list[str] = []
        self.deadlines: dict[str, float] = {}
        self.last_number = 0
        self.holder = holder or Holder(database.directory)
        self._owns_holder = holder is None
        self._tracker = Tracker(secrets.mask)
        self._unwritten: list[tuple[str, tuple[object, ...]]] = []
        self._has_begun = False

    def release(self) -> None:
        if self._owns_holder:
            self.holder.release()

    @contextmanager
    def recording(self, tracker: Tracker, cancel: Callable[[], None]) -> Iterator[None]:
        """Store the steps of `tracker` as they change, and call `cancel` if another process asks for it."""
        self._tracker, over = tracker, threading.Event()
        request = cancel_request_path(self.database.directory, self.run_id)

        def watch(asked: bool) -> None:
            while not over.wait(WATCH_SECONDS):
                if not asked and (asked := os.path.exists(request)):
                    cancel()
                if tracker.changed and self.last_number > LONG_RUN_ATTEMPTS:
                    with suppress(StoreError), self.database.transaction() as connection:
                        write_steps(connection, self.run, tracker)

        if asked := os.path.exists(request):
            cancel()
        threading.Thread(target=watch, args=[asked], name="tejun-watcher", daemon=True).start()
        try:
            yield
        except BaseException:
            with suppress(StoreError):
                self.commit(whole=True)
            raise
        finally:
            over.set()
            with suppress(OSError):
                os.remove(request)
            self.release()

    def pack_plan(self, plan: Plan) -> str:
        portable, pack = self.database.portable, self.packer.pack
        sources = {portable(path): file.source.text for path, file in plan.workflow.files.items()}
        packed = {
            "directory": portable(plan.directory),
            "tasks": [portable(source) for source in plan.tasks],
            # A short secret may be a word of the file by chance, and must not change it when rotated.
            "sources": self.packer.masking(self.packer.secrets.long_ones()).pack(sources),
            "inputs": pack(plan.inputs, lossy=True),
            "env": pack(plan.facts.env, lossy=True),
            "started_at": plan.facts.started_at,
            "url": plan.facts.url,
        }
        return dumps(packed)

    def describe(self, call: Call) -> str:
        """What was asked, as it is stored. A record answers a call for as long as this is the same."""
        pack = self.packer.pack
        inputs = pack(dict(sorted(call.inputs.items())) if len(call.inputs) > 1 else call.inputs, lossy=True)
        config = pack(dict(sorted(call.config.items())), lossy=True) if call.config else []
        return dumps([call.definition.module, inputs, config, call.cleanup])

    def element_of(self, call: Call) -> str | None:
        """For an `idempotent: false` step in a loop, a digest of what it is acting on."""
        if call.definition.idempotent or not call.elements:
            return None
        return digest(dumps(encode(call.elements, self.packer.secrets, lossy=True)))

    def begin(self, call: Call, described: str, started: float) -> int:
        """Record that an attempt is about to start, and return its number. Commit before making it."""
        self._has_begun = True
        facts = described, int(call.definition.idempotent), "\n".join(call.handling), self.element_of(call)
        return self._insert(call.path, call.step, call.attempt, "running", started, *facts)

    def expire(self, path: str) -> None:
        """Record that a block ran out of time."""
        self._insert(path, "", 1, "failed", time.time(), dumps(["", [], [], ""]), 1, "", None)

    def end(self, number: int, status: str, outcome: dict[str, Any]) -> None:
        sql = "UPDATE attempts SET status = ?3, ended = ?4, outcome = ?5 WHERE run = ?1 AND number = ?2"
        self._write(sql, number, status, time.time(), dumps(outcome))

    def forget(self, records: "list[Record]") -> None:
        for record in records:
            self._write("UPDATE attempts SET forgotten = 1 WHERE run = ? AND number = ?", record.number)

    def reuse(self, records: "list[Record]") -> None:
        """Keep the numbers in the order of the run as it now goes, which is what `--from` cuts."""
        for record in records if self._has_begun else ():
            self.last_number += 1
            self._write(
                "UPDATE attempts SET number = ?3 WHERE run = ?1 AND number = ?2", record.number, self.last_number
            )

    def note(self, event: Event) -> None:
        """Keep what a task logs or spends, at once: a budget must survive a crash."""
        if event.kind in ("log", "usage") and event.attempt:
            row = event.path, event.step, event.attempt, event.time, event.kind, dumps(dict(event.data))
            self._write("INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
            self.commit()

    def commit(self, *, durable: bool = False, whole: bool = False) -> None:
        with_steps = self._tracker.changed and (whole or self.last_number <= LONG_RUN_ATTEMPTS)
        if self._unwritten or with_steps:
            with self.database.transaction(durable=durable) as connection:
                self.packer.write_blobs(connection, self.run)
                for sql, parameters in self._unwritten:
                    connection.execute(sql, parameters)
                if with_steps:
                    write_steps(connection, self.run, self._tracker)
            self._unwritten.clear()

    def spending(self) -> list[tuple[str, dict[str, Any]]]:
        """The path and usage of every model call so far, forgotten attempts included."""
        rows = self.database.query("SELECT path, data FROM notes WHERE run = ? AND kind = 'usage'", self.run)
        return [(row["path"], json.loads(row["data"])) for row in rows]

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
        deadlines = [self.deadlines[each.path] for each in result.waiting if each.path in self.deadlines]
        ended = None if result.waiting else time.time()
        sql = "UPDATE runs SET status = ?2, holder = NULL, ended = ?3, deadline = ?4, summary = ?5 WHERE number = ?1"
        self._write(sql, result.status, ended, min(deadlines, default=None), dumps(summary))
        self.commit(whole=True)

    def _insert(self, *fields: object) -> int:
        self.last_number += 1
        self._write(
            "INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, 0, ?, NULL, ?, ?, ?, ?, NULL)", self.last_number, *fields
        )
        return self.last_number

    def _write(self, sql: str, *parameters: object) -> None:
        """Add a statement to the next commit. Its first parameter is the run's number."""
        self._unwritten.append((sql, (self.run, *parameters)))
