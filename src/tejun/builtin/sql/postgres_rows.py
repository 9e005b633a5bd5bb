"""Reads PostgreSQL's rows. What no value of ours holds exactly comes as the text that psql shows."""

import json
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.pq import Format
from psycopg.types import TypeInfo
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from tejun.language.numbers import read_number

from .query import Result, result

_RANGES = [kind + shape for kind in ("int4", "int8", "num", "date", "ts", "tstz") for shape in ("range", "multirange")]
_AS_TEXT = ["interval", "time", "timetz", "uuid", "inet", "cidr", *_RANGES]
_DATES = ["date", "timestamp", "timestamptz"]

_ARRAY_TYPES = """
    SELECT typarray, coalesce(nullif(typbasetype, 0), oid), typdelim::text
    FROM pg_catalog.pg_type WHERE typarray = ANY(%s::oid[])
"""


def _json_number(text: str) -> Any:
    """jsonb keeps every digit, so one with more than a float holds is a decimal."""
    number = read_number(text)
    return Decimal(text) if number is None else number


def _json_loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=_json_number)


class _DateLoader(Loader):
    """Gives text for what Python's dates lack: infinity, and the years before 1 and after 9999."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load(data)
        except (psycopg.DataError, NotImplementedError):
            return bytes(data).decode()


def read_as_psql_does(connection: psycopg.Connection[Any]) -> None:
    set_json_loads(_json_loads, connection)
    for name in _AS_TEXT:
        connection.adapters.register_loader(name, TextLoader)
    for name in _DATES:
        connection.adapters.register_loader(name, _DateLoader)
    if not (connection.info.parameter_status("DateStyle") or "ISO").startswith("ISO"):
        # Other styles abbreviate the zone. The order of day and month in the query's own dates stays as it is set.
        connection.execute("SET DateStyle TO ISO")
        connection.commit()


def rows_of(cursor: psycopg.Cursor[Any]) -> Result:
    columns = cursor.description or []
    rows, count = result(cursor, [column.name for column in columns])
    arrays = _own_array_loaders(cursor.connection, {column.type_code for column in columns})
    for column in columns:
        if loader := arrays.get(column.type_code):
            for row in rows:
                text = row[column.name]
                row[column.name] = text and loader.load(text.encode(cursor.connection.info.encoding))
        elif column.type_display.startswith("record"):
            for row in rows:
                row[column.name] = _as_lists(row[column.name])
    return rows, count


def _own_array_loaders(connection: psycopg.Connection[Any], types: set[int]) -> dict[int, Any]:
    """psycopg takes an array of a type that the database defines, such as an enum, for text."""
    unknown = [oid for oid in types if not connection.adapters.types.get(oid)]
    found = connection.execute(_ARRAY_TYPES, [unknown]).fetchall() if unknown else []
    for array, element, delimiter in found:
        TypeInfo(f"type_{array}", element, array, delimiter=delimiter).register(connection)
    return {array: Transformer(connection).get_loader(array, Format.TEXT) for array, _, _ in found}


def _as_lists(value: Any) -> Any:
    return [_as_lists(each) for each in value] if isinstance(value, list | tuple) else value
