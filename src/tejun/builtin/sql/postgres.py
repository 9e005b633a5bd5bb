"""Running a query on PostgreSQL. Imported only once psycopg is known to be installed."""

import re
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tejun.language import to_json
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError

from .query import Result, SqlError, Value, result, tokens

CONNECT_SECONDS = 10

_PASSWORD = re.compile(r"://[^:/@]*:(.+)@|[?&]password=([^&]+)")
_REFUSED_FOR_GOOD = re.compile(r"authentication failed|no password supplied|does not exist|pg_hba\.conf")


def run(ctx: Context, url: str, query: str, params: Mapping[str, Any]) -> Result:
    """Run the statements in one transaction."""
    for match in _PASSWORD.finditer(url):
        password = match[1] or match[2]
        ctx.hide(password)
        ctx.hide(unquote(password))
    pieces = list(tokens(query, params, postgres=True))
    text = "".join(_placeholder(piece) if isinstance(piece, Value) else piece.replace("%", "%%") for piece in pieces)
    values = [_storable(piece.value) for piece in pieces if isinstance(piece, Value)]
    with closing(_connect(url)) as connection:
        forget = ctx.on_cancel(lambda: _cancel(connection))
        try:
            return _transact(ctx, connection, text, values)
        finally:
            forget()


def _connect(url: str) -> psycopg.Connection[Any]:
    try:
        options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **conninfo_to_dict(url)}
        # psycopg quotes the values: unlike the server's own binding, that takes several statements
        # at once and needs no cast in `:name IS NULL`.
        return psycopg.connect(cursor_factory=psycopg.ClientCursor, **options)
    except psycopg.Error as error:
        message = " ".join(str(error).split())
        if isinstance(error, psycopg.OperationalError) and not _REFUSED_FOR_GOOD.search(message):
            raise RetryableError(message) from None
        raise PermanentError(message) from None


def _cancel(connection: psycopg.Connection[Any]) -> None:
    with suppress(psycopg.Error):
        connection.cancel_safe(timeout=2)


def _transact(ctx: Context, connection: psycopg.Connection[Any], text: str, values: list[Any]) -> Result:
    committing = False
    try:
        ctx.raise_if_cancelled()
        try:
            cursor = connection.execute(text, values)
        except psycopg.errors.ActiveSqlTransaction:  # VACUUM, CREATE DATABASE and the like
            if ";" in text.rstrip("; \n"):
                raise
            connection.rollback()
            connection.autocommit = committing = True
            cursor = connection.execute(text, values)
        while cursor.nextset():
            pass
        outcome = result(cursor, _plain)
        ctx.raise_if_cancelled()
        committing = True
        connection.commit()
    except psycopg.Error as error:
        message = ": ".join(filter(None, (error.diag.message_primary or str(error), error.diag.message_detail)))
        if committing and (connection.broken or connection.autocommit):
            raise SqlError(message) from None
        kind = RetryableError if isinstance(error, psycopg.OperationalError) else PermanentError
        raise kind(message) from None
    return outcome


def _placeholder(piece: Value) -> str:
    # A cast binds tighter than a minus sign.
    is_negative = isinstance(piece.value, int | float | Decimal) and str(piece.value).startswith("-")
    return "(%s)" if is_negative else "%s"


def _storable(value: Any) -> Any:
    """A list of plain values is an array; a map, or a list that holds one, is JSON."""
    holds_map = isinstance(value, list) and any(isinstance(element, dict) for element in value)
    return to_json(value) if holds_map or isinstance(value, dict) else value


def _plain(value: Any) -> Any:
    """UUIDs, intervals, addresses and the like become text, which every later step can take."""
    if isinstance(value, list | tuple):
        return [_plain(element) for element in value]
    if value is None or isinstance(value, str | int | float | bytes | dict | date | Decimal):
        return value
    return str(value)
