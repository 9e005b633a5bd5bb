"""Writes parameters into a PostgreSQL statement, each in the form that its place takes.

`[]` is `'[]'` for a jsonb column and `'{}'` for an array, and only the server knows which a place is. So it is asked
to parse the statement, which runs nothing, and to say what type it expects.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal

import psycopg
from psycopg import pq, sql

from tejun.language import to_json, to_text

from .query import Value

Form = Literal["json", "json array", "array"] | None

# A domain has the output function of the type beneath it.
_FORMS = """
    SELECT t.oid, CASE
        WHEN t.typoutput::text IN ('json_out', 'jsonb_out') THEN 'json'
        WHEN element.typoutput::text IN ('json_out', 'jsonb_out') THEN 'json array'
        WHEN t.typoutput::text = 'array_out' THEN 'array'
    END
    FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type element ON element.oid = t.typelem
    WHERE t.oid = ANY(%s::oid[])
"""


def bind(connection: psycopg.Connection[Any], statement: list[str | Value]) -> str:
    values = {place: piece for place, piece in enumerate(statement) if isinstance(piece, Value)}
    lists = [place for place, piece in values.items() if isinstance(piece.value, list)]
    numbers = [place for place, piece in values.items() if _is_number(piece.value) and not piece.is_member]
    # Until its form is known, a list is NULL, which fits any place.
    pieces = [
        piece if isinstance(piece, str) else "NULL" if isinstance(piece.value, list) else _literal(connection, piece)
        for piece in statement
    ]
    forms = _forms(connection, pieces, lists + numbers)
    if not forms and len(lists + numbers) > 1:  # One place that has no type, as in `:n IS NULL`, hides the others.
        for place in lists:
            forms |= _forms(connection, pieces, [place])
    for place in lists + numbers:
        pieces[place] = _literal(connection, values[place], forms.get(place))
    return "".join(pieces)


def _forms(connection: psycopg.Connection[Any], pieces: list[str], places: list[int]) -> dict[int, Form]:
    """What the server expects at each of these places; empty if it cannot say."""
    if not places:
        return {}
    marks = {place: f" ${number} " for number, place in enumerate(places, 1)}
    text = "".join(marks.get(place, piece) for place, piece in enumerate(pieces))
    with connection.transaction(force_rollback=True):
        if connection.pgconn.prepare(b"", text.encode(connection.info.encoding)).status != pq.ExecStatus.COMMAND_OK:
            return {}
        described = connection.pgconn.describe_prepared(b"")
        types = [described.param_type(index) for index in range(described.nparams)]
        by_type = dict(connection.execute(_FORMS, [types]).fetchall())
    return {place: by_type.get(oid) for place, oid in zip(places, types, strict=False)}


def _literal(connection: psycopg.Connection[Any], piece: Value, form: Form = None) -> str:
    value, cast = piece.value, ""
    if form == "json" or isinstance(value, dict):
        value = to_json(value)
    elif isinstance(value, list):
        value, cast = _list(value, form)
    text = sql.Literal(value).as_string(connection) + cast
    return f"({text})" if text.lstrip().startswith("-") else text  # A cast binds tighter than a minus sign.


def _list(elements: list[Any], form: Form) -> tuple[Any, str]:
    """What stands for a list, and its cast. Where the place does not say, the elements decide."""
    if form == "json array":
        return _array([None if each is None else to_json(each) for each in elements]), ""
    if form == "array":
        return _array(elements), ""
    leaves = list(_leaves(elements))
    kinds = set(map(type, leaves))
    if any(isinstance(each, dict) for each in leaves):
        return to_json(elements), ""
    if len(kinds) > 1 or kinds == {str}:
        is_numeric = all(map(_is_number, leaves)) and bool not in kinds
        return _array(elements), "::numeric[]" if is_numeric else "::text[]"
    return elements, ""


def _leaves(elements: list[Any]) -> Iterator[Any]:
    for each in elements:
        if isinstance(each, list):
            yield from _leaves(each)
        elif each is not None:
            yield each


def _array(value: Any) -> str:
    """An array's text, which the server reads as an array of whatever the place needs."""
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    if value is None:
        return "NULL"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "\\x" + value.hex() if isinstance(value, bytes) else to_text(value)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _is_number(value: Any) -> bool:
    """True and false count: like numbers, they need another form as JSON."""
    return isinstance(value, int | float | Decimal)
