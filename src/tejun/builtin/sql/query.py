"""What the databases share: finding `:name` in a query, and turning a result into maps."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice, pairwise
from typing import Any, NamedTuple

from tejun.tasks.errors import PermanentError

MAX_ROWS = 1_000_000

Result = tuple[list[dict[str, Any]], int]

_COMMON = r"""
    (?P<comment> --[^\n]* | /\* )
  | '[^']*' | "[^"]*" | ::
  | (?P<membership> (?:not\s+)? in ) \s* \( \s* :(?P<members> [^\W\d]\w* ) \s* \)
  | (?<![\w\])]) :(?P<name> [^\W\d]\w* )
  | (?P<interpolation> \$\{ )
  | \w[\w$]* | \s+ | .
"""
_FLAGS = re.VERBOSE | re.IGNORECASE | re.DOTALL
_SQLITE_TOKEN = re.compile(r"`[^`]*` | \[[^\]]*\] |" + _COMMON, _FLAGS)
_POSTGRES_TOKEN = re.compile(
    r"e'(?:[^'\\]|\\.|'')*' | (?P<dollars>\$(?:[^\W\d]\w*)?\$).*?(?P=dollars) |" + _COMMON, _FLAGS
)


class SqlError(Exception):
    """The query failed, and part or all of it may have been committed."""


class Value(NamedTuple):
    """A parameter's value, in its place in the query."""

    value: Any


def tokens(query: str, params: Mapping[str, Any], *, postgres: bool) -> Iterator[str | Value]:
    """The query in pieces, with comments as spaces and values for `:name`. Quoted text stays whole."""
    pattern = _POSTGRES_TOKEN if postgres else _SQLITE_TOKEN
    position = 0
    while match := pattern.match(query, position):
        position = match.end()
        if match["comment"]:
            if match[0] == "/*":
                position = _comment_end(query, position, nests=postgres)
            yield " " + "\n" * query.count("\n", match.start(), position)
        elif match["name"]:
            yield Value(_param(params, match["name"]))
        elif match["members"]:
            yield from _membership(match["membership"], _param(params, match["members"]), postgres)
        elif match["interpolation"]:
            raise PermanentError("`query` is literal: write :name in it, and give the value in `params`")
        else:
            yield match[0]


def only_reads(query: str) -> bool:
    """Whether every statement is a plain query, as SQLite reads the text and as PostgreSQL does."""
    for pattern in (_SQLITE_TOKEN, _POSTGRES_TOKEN):
        words = [match[0].lower() for match in pattern.finditer(query) if match[0].strip() and not match["comment"]]
        openings = {word for before, word in pairwise([";", *words]) if before == ";"}
        if openings - {"select", "with", "values", "(", ";"} or {"into", "update", "delete"} & set(words):
            return False
    return True


def result(cursor: Any, convert: Callable[[Any], Any] = lambda value: value) -> Result:
    """The rows and count of a DB-API cursor."""
    if cursor.description is None:
        return [], max(cursor.rowcount, 0)
    columns = [column[0] for column in cursor.description]
    if len(set(columns)) < len(columns):
        repeated = max(columns, key=columns.count)
        raise PermanentError(f'more than one column is named "{repeated}"; tell them apart with AS')
    rows = [dict(zip(columns, map(convert, row), strict=True)) for row in islice(cursor, MAX_ROWS + 1)]
    if len(rows) > MAX_ROWS:
        raise PermanentError(f"the result has more than the limit of {MAX_ROWS:,} rows; add a LIMIT")
    return rows, len(rows)


def _param(params: Mapping[str, Any], name: str) -> Any:
    if name not in params:
        raise PermanentError(f"the query uses :{name}, but `params` holds {', '.join(params) or 'nothing'}")
    return params[name]


def _membership(operator: str, value: Any, postgres: bool) -> Iterator[str | Value]:
    members = value if isinstance(value, list | tuple) else [value]
    if postgres and not members:  # it has no `IN ()`
        yield " = ANY('{}')" if operator.lower() == "in" else " <> ALL('{}')"
        return
    yield f"{operator} ("
    for index, member in enumerate(members):
        if index:
            yield ", "
        yield Value(member)
    yield ")"


def _comment_end(query: str, start: int, *, nests: bool) -> int:
    depth = 1
    for mark in re.compile(r"/\*|\*/" if nests else r"\*/").finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise PermanentError("a /* comment in the query is never closed")
