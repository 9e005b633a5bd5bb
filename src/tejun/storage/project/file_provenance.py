"""What the journal knows of where files came from: the verdicts on them, and when runs could have written one."""

import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from itertools import groupby
from typing import Any, Literal, NamedTuple

from tejun.storage.database import Database
from tejun.storage.migrations import MIGRATIONS, format_of
from tejun.storage.values.unpacking import Unpacker

MAX_PRUNED_SPANS = 10_000
UNENDED_SECONDS = 24 * 3600
"""How long an attempt that left no end is taken to have gone on."""

# A run with no `project` is of format 1, and an upgrade must not hold back the files that were served until then.
_END = f"coalesce(a.ended, r.ended, r.parked, a.started + (r.project IS NOT NULL) * {UNENDED_SECONDS})"

# A run whose length in seconds has two digits began at most 100 s before any moment of it. So one short range of
# `runs_by_duration` for each number of digits finds the runs around a moment. One still under way has no length.
_DIGITS = "length(CAST(coalesce(ended, parked) - started AS INTEGER))"
_RUNS_AROUND = f"""
WITH lengths (digits, longest) AS (VALUES {", ".join(f"({digits}, 1e{digits})" for digits in range(1, 11))}),
periods (first, last) AS (SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?3))
SELECT number FROM periods CROSS JOIN lengths CROSS JOIN runs INDEXED BY runs_by_duration
WHERE {_DIGITS} = +digits AND started BETWEEN first - longest AND last AND coalesce(ended, parked) >= first
UNION SELECT number FROM runs INDEXED BY runs_by_duration WHERE {_DIGITS} IS NULL AND started <= ?2
"""
_OF_ATTEMPTS = f"""
SELECT r.file, r.origin, json_extract(r.plan, '$.directory'), a.started, {_END}, a.run, a.call
FROM runs r CROSS JOIN attempts a ON a.run = r.number
WHERE r.number IN ({_RUNS_AROUND}) AND a.started <= ?2 AND {_END} >= ?1
"""


class FileVerdict(NamedTuple):
    """Whether the file at `path` may be loaded. `name` is its path within the folder in which it was found."""

    path: str
    name: str
    digest: str
    state: Literal["new", "accepted", "overwritten"]
    """An `overwritten` file was accepted, but its content with this `digest` is a run's."""


class WorkSpan(NamedTuple):
    """A time in which a run was at work: one attempt or, for a pruned run, which has no `call`, all of them."""

    file: str
    origin: str
    directory: str
    start: float
    end: float
    run: int
    call: str

    @property
    def module(self) -> str:
        return str(json.loads(self.call)[0]) if self.call else ""


class FileProvenance:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def can_be_read(self) -> bool:
        """Whether there is a journal that needs no migration. Asking changes nothing."""
        if not self._database.exists:
            return False
        try:
            with closing(sqlite3.connect(self._database.path)) as connection:
                return format_of(connection) >= len(MIGRATIONS)
        except sqlite3.Error:
            return True  # Reading it will explain what is wrong.

    def all(self) -> dict[str, FileVerdict]:
        rows = self._database.query("SELECT path, name, digest, state FROM files")
        verdicts = (
            FileVerdict(self._database.absolute(os.fsdecode(path)), os.fsdecode(name), digest, state)
            for path, name, digest, state in rows
        )
        return {each.path: each for each in verdicts}

    def version(self) -> int:
        """A number that grows with each verdict."""
        rows = self._database.query("SELECT max(number) FROM files")
        return (rows and rows[0][0]) or 0

    def save(self, verdicts: Iterable[FileVerdict]) -> None:
        if rows := [(self._key(each.path), os.fsencode(each.name), *each[2:]) for each in verdicts]:
            with self._database.transaction(durable=True) as connection:
                connection.executemany("REPLACE INTO files (path, name, digest, state) VALUES (?, ?, ?, ?)", rows)

    def forget(self, paths: Iterable[str]) -> None:
        if rows := [(self._key(path),) for path in paths]:
            with self._database.transaction() as connection:
                connection.executemany("DELETE FROM files WHERE path = ?", rows)

    def has_run(self, path: str) -> bool:
        """Whether the file has been run as a workflow."""
        name = self._database.portable(path).encode(errors="replace").decode()
        return bool(self._database.query("SELECT 1 FROM runs WHERE file = ? LIMIT 1", name))

    def spans(self, periods: Iterable[tuple[float, float]]) -> list[WorkSpan]:
        """All that touch one of the periods, and some others of the same runs or of pruned ones."""
        by_second = (list(group) for _, group in groupby(sorted(periods), lambda period: int(period[0])))
        merged = [(group[0][0], max(last for _, last in group)) for group in by_second]
        if not merged:
            return []
        first, last = merged[0][0], max(last for _, last in merged)
        pruned = "SELECT *, 0, '' FROM pruned_spans WHERE started <= ?2 AND ended >= ?1"
        rows = self._database.query(f"{_OF_ATTEMPTS} UNION ALL {pruned}", first, last, json.dumps(merged))
        absolute = self._database.absolute
        return [WorkSpan(absolute(file), origin, absolute(cwd or "."), *rest) for file, origin, cwd, *rest in rows]

    def inputs_of(self, span: WorkSpan) -> dict[str, Any]:
        return dict(Unpacker(self._database, span.run, None).unpack(json.loads(span.call)[1]))

    def _key(self, path: str) -> bytes:
        return os.fsencode(self._database.portable(path))  # A file's name need not be valid text.


def keep_span(connection: sqlite3.Connection, run: int) -> None:
    """Remember when a run that is being pruned was at work, as what it wrote is still there."""
    connection.execute(
        "INSERT INTO pruned_spans SELECT r.file, r.origin, json_extract(r.plan, '$.directory'), min(a.started), r.ended"
        " FROM runs r JOIN attempts a ON a.run = r.number WHERE r.number = ? AND r.ended GROUP BY r.number",
        (run,),
    )
    oldest = "(SELECT max(rowid) FROM pruned_spans) - ?"
    connection.execute(f"DELETE FROM pruned_spans WHERE rowid <= {oldest}", (MAX_PRUNED_SPANS,))
