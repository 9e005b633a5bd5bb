"""Finds runs. Their inputs and errors are in a trigram index, as people see them: with secrets masked."""

import datetime
import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from .codec import decode, tag_of

INDEXED_CHARACTERS = 100_000
"""Of each input, and of an error."""
_FEW = 500
_CONTAINS = "instr(inputs || char(10) || error, ?)"
_BESIDE_NON_ASCII = r"(?=[^\0-\x7f])|(?<=[^\0-\x7f])"

Query = Callable[..., list[sqlite3.Row]]

# Each takes the run's number, and then any text. A run that has no text has no row.
INDEX_INPUTS = "REPLACE INTO search (rowid, inputs, error) VALUES (?1, ?2, '')"
INDEX_ERROR = (
    "REPLACE INTO search (rowid, inputs, error)"
    " VALUES (?1, coalesce((SELECT inputs FROM search WHERE rowid = ?1), ''), ?2)"
)
FORGET_ERROR = "UPDATE search SET error = '' WHERE rowid = ?1 AND error != ''"


def text_of(values: Iterable[Any], mask: Callable[[Any], Any] = lambda value: value) -> str:
    """What the index holds for these values. A match never spans two of their parts."""
    lines = []
    for value in values:
        room = INDEXED_CHARACTERS
        for part in _parts(value):
            lines.append(_folded(str(mask(part))[:room]))  # Masked first: half a secret would not be recognised.
            if (room := room - len(str(part)) - 1) <= 0:
                break
    return "\n".join(lines)


def find_numbers(
    query: Query, conditions: dict[str, Any], text: str, since: float | None, limit: int, *, oldest_first: bool
) -> list[int]:
    """The runs that meet the conditions, each of which is SQL with one parameter, in terms of `{number}`."""
    tables, number, conditions = "runs", "number", dict(conditions)
    if since is not None:
        # Where there are few, their numbers say how far back to look. Where there are many, the limit is soon reached.
        recent = query(f"SELECT number FROM runs INDEXED BY runs_by_start WHERE started >= ? LIMIT {_FEW}", since)
        if not recent:
            return []
        conditions["+started >= ?"] = since
        if len(recent) < _FEW:
            conditions["{number} >= ?"] = min(row[0] for row in recent)
    if text := _folded(text):
        # The index would go through every run with a common word, though few of them have the wanted status.
        others = find_numbers(query, conditions, "", None, _FEW, oldest_first=oldest_first) if conditions else None
        if others is not None and len(others) < _FEW:
            conditions = {"number IN (SELECT value FROM json_each(?))": json.dumps(others), _CONTAINS: text}
            tables = "runs CROSS JOIN search ON search.rowid = number"
        else:
            tables, number = "search CROSS JOIN runs ON number = search.rowid", "search.rowid"
            phrase = '"' + text.replace('"', '""') + '"'
            conditions |= {"search MATCH ?": phrase} if len(text) >= 3 else {_CONTAINS: text}
    where = " AND ".join(conditions).format(number=number) or "1"
    sql = f"SELECT number FROM {tables} WHERE {where} ORDER BY {number} {'ASC' if oldest_first else 'DESC'} LIMIT ?"
    return [row[0] for row in query(sql, *conditions.values(), limit)]


def index_stored_runs(connection: sqlite3.Connection) -> None:
    """For the migration from format 1, whose blobs are whole values."""

    def read(number: int, stored: Any) -> Any:
        if tag_of(stored)[:1] == ["blob"]:
            sql = "SELECT CAST(content AS BLOB) FROM blobs WHERE run = ? AND digest = ?"
            stored = json.loads(next(connection.execute(sql, (number, tag_of(stored)[1])), ["null"])[0])
        return decode(stored, None)

    for number, plan, summary in connection.execute("SELECT number, plan, summary FROM runs"):
        with suppress(ValueError, KeyError):  # A damaged run must not keep the journal from opening.
            inputs, ended = json.loads(plan)["inputs"], json.loads(summary or "{}")
            errors = [(ended.get("error") or {}).get("message"), ended.get("last_error_message")]
            connection.execute(INDEX_INPUTS, (number, text_of(read(number, value) for _, value in inputs)))
            if any(errors):
                connection.execute(INDEX_ERROR, (number, text_of(errors)))


def _parts(value: Any) -> Iterator[Any]:
    """The texts, numbers and dates in a value."""
    ahead, seen = [iter([value])], set()
    while ahead:
        for part in ahead[-1]:
            if isinstance(part, dict | list | tuple | set | frozenset):
                if id(part) not in seen:
                    seen.add(id(part))
                    ahead.append(iter(part.values() if isinstance(part, dict) else part))
                    break
            elif isinstance(part, str | float | datetime.date) or (isinstance(part, int) and abs(part) < 10**100):
                yield part
        else:
            ahead.pop()


def _normalized(text: str) -> str:
    if text.isascii():
        return text
    import unicodedata  # On first use, as a plain run has no need of it.

    return unicodedata.normalize("NFKC", text)


def _folded(text: str) -> str:
    """Without differences of case, width or spacing.

    A trigram index cannot find fewer than three characters, and many a Japanese word has one or two. So each
    character beyond ASCII gets a mark on either side.
    """
    text = " ".join(_normalized(text).casefold().replace("\0", " ").split())
    return text if text.isascii() else re.sub(_BESIDE_NON_ASCII, "\x01", text.encode(errors="replace").decode())
