"""Running a query on SQLite."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from tejun.language import to_text
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError

from .query import Result, Value, result, tokens

BUSY_SECONDS = 10

# These fail or do nothing inside a transaction, or manage their own.
_OUTSIDE_TRANSACTION = {"attach", "begin", "commit", "detach", "end", "pragma", "rollback", "vacuum"}


class _Statement(NamedTuple):
    text: str
    values: list[Any]

    @property
    def verb(self) -> str:
        return self.text.split(maxsplit=1)[0].rstrip(";").lower()


def run(ctx: Context, path: Path | None, query: str, params: Mapping[str, Any]) -> Result:
    """Run the statements in one transaction, on a file or, without a path, in memory."""
    statements = [statement for statement in _statements(query, params) if statement.text.strip("; \n\t")]
    if not statements:
        raise PermanentError("`query` holds no statement")
    if path and not path.exists():
        # Connecting would leave an empty database behind every mistyped path.
        if not any(statement.verb in ("create", "pragma") for statement in statements):
            raise PermanentError(f"there is no database at {path}; a query with CREATE TABLE makes one")
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=BUSY_SECONDS, isolation_level=None)) as connection:
            return _transact(ctx, connection, statements)
    except (sqlite3.Error, OverflowError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT and not ctx.cancelled:
            raise KeyboardInterrupt from None  # sqlite3 swallows what is raised in a progress handler
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise RetryableError(f"{path} is locked by another connection") from None
        raise PermanentError(str(error)) from None


def _transact(ctx: Context, connection: sqlite3.Connection, statements: list[_Statement]) -> Result:
    # Unlike `interrupt`, a handler also gives Python the chance to see Ctrl-C during a long query.
    connection.set_progress_handler(lambda: ctx.cancelled, 10_000)
    # A transaction that reads and then writes cannot wait for the lock, so it takes the lock first.
    writes_later = any(statement.verb != "select" for statement in statements) and len(statements) > 1
    outcome: Result = ([], 0)
    for statement in statements:
        if not connection.in_transaction and statement.verb not in _OUTSIDE_TRANSACTION:
            connection.execute("BEGIN IMMEDIATE" if writes_later else "BEGIN")
        cursor = connection.execute(*statement)
        outcome = result(cursor)
        if statement.verb == "with" and cursor.description is None:  # the driver does not count these
            outcome = [], connection.execute("SELECT changes()").fetchone()[0]
    ctx.raise_if_cancelled()
    connection.commit()
    return outcome


def _statements(query: str, params: Mapping[str, Any]) -> Iterator[_Statement]:
    pieces: list[str] = []
    values: list[Any] = []
    for token in tokens(query, params, postgres=False):
        if isinstance(token, Value):
            pieces.append("? ")
            values.append(_storable(token.value))
            continue
        if token == "?":
            raise PermanentError("write :name instead of ?, and give its value in `params`")
        pieces.append(token)
        if token == ";" and sqlite3.complete_statement("".join(pieces)):  # not one inside a trigger
            yield _Statement("".join(pieces), values)
            pieces, values = [], []
    yield _Statement("".join(pieces), values)


def _storable(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | bytes):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal) else to_text(value)
