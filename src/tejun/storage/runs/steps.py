"""A step's state as a row of the `steps` table. Most steps need no JSON, which is slow to write."""

import json
import sqlite3
from typing import Any

from tejun.engine.failure import Failure
from tejun.engine.result import StepResult, Usage
from tejun.engine.tracker import Tracker
from tejun.storage.database import Database, Statement, StoreError
from tejun.storage.values.packing import dumps


def write_with_steps(
    database: Database, statements: list[Statement], run: int, tracker: Tracker, *, durable: bool = False
) -> None:
    """Write the statements together with the steps that have changed. If that fails, those stay due."""
    positions = sorted(tracker.changed.pop() for _ in range(len(tracker.changed)))
    sql = "INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    rows = [(sql, (run, position, *_row_of(tracker.steps[position]))) for position in positions]
    try:
        database.write([*statements, *rows], durable=durable)
    except StoreError:
        tracker.changed.update(positions)
        raise


def _row_of(step: StepResult) -> tuple[Any, ...]:
    edges = "\n".join([f"{kind} {target or 'end'}" for kind, target in step.edges])
    details = None
    if step.error or step.usage or step.cached or step.replayed or step.progress:
        shown = {name: getattr(step, name) for name in ("usage", "cached", "replayed", "progress")}
        details = dumps({"error": step.error and step.error._asdict(), **shown})
    return step.id, step.path, step.started_at, step.status, step.attempts, step.seconds, edges, details


def step_of(row: sqlite3.Row) -> StepResult:
    edges = (line.partition(" ") for line in row["edges"].split("\n") if line)
    step = StepResult(row["step"], row["path"], row["started"])
    step.status, step.attempts, step.seconds = row["status"], row["attempts"], row["seconds"]
    step.edges = [(kind, None if target == "end" else target) for kind, _, target in edges]
    if details := json.loads(row["details"] or "{}"):
        step.error = details["error"] and Failure.from_dict(details["error"])
        step.usage = details["usage"] and Usage(*details["usage"])
        step.cached, step.replayed, step.progress = details["cached"], details["replayed"], details["progress"]
    return step
