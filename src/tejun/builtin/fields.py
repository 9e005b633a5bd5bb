"""Fields of a map, named by paths such as `user.emails[0]` or `["a.b"]`, and their conversion to a type."""

import json
import re
from typing import Any

from tejun.language import TYPES, convert, jsonable, to_text
from tejun.tasks.errors import PermanentError

Item = dict[str, Any]

FROM = "_from"
"""The key under which an item holds the earlier items that it comes from. See `items.remember`."""

MISSING: Any = object()
MAX_POSITION = 100_000

_SEGMENT = re.compile(r"""\[("(?:[^"\\]|\\.)*")\]|\['([^']*)'\]|([^.\[\]]+)""")


def segments(path: str) -> list[str]:
    found = _SEGMENT.findall(path)
    return [json.loads(double) if double else single or plain for double, single, plain in found] or [path]


def read_field(item: Item, path: str) -> Any:
    """The value at `path`, or `MISSING`. A key that is spelled like the whole path comes first."""
    return item[path] if path in item else _follow(item, segments(path))


def _follow(value: Any, keys: list[str]) -> Any:
    for key in keys:
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict) and key in value:
            value = value[key]
        else:
            return MISSING
    return value


def with_field(item: Item, path: str, value: Any) -> Item:
    """A copy with `value` at `path`. What is missing on the way is made: a list before a number, else a map."""
    return dict(_put(item, [path] if path in item else segments(path), value))


def without_field(item: Item, path: str) -> Item:
    if read_field(item, path) is MISSING:
        return item
    return with_field(item, path, MISSING)


def _put(whole: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    key, *rest = keys
    if key.isdecimal() and int(key) <= MAX_POSITION and not isinstance(whole, dict):
        elements = list(whole) if isinstance(whole, list) else []
        elements += [None] * (int(key) + 1 - len(elements))
        element = _put(elements[int(key)], rest, value)
        elements[int(key)] = None if element is MISSING else element
        return elements
    entries = dict(whole) if isinstance(whole, dict) else {}
    entries[key] = _put(entries.get(key), rest, value)
    if entries[key] is MISSING:
        del entries[key]
    return entries


def own_fields(item: Item) -> Item:
    return {key: value for key, value in item.items() if key != FROM}


def descended(item: Item, *sources: Item) -> Item:
    """`item`, remembering all that its sources remember."""
    earlier = {name: each for source in sources for name, each in source.get(FROM, {}).items()}
    return {**item, FROM: earlier} if earlier else item


def typed(name: str, value: Any, wanted: str, *, strict: bool) -> Any:
    """`value` as one of the `TYPES`. Null stays null."""
    if wanted not in TYPES:
        raise PermanentError(f'the type of "{name}" must be one of {", ".join(TYPES)}, not "{wanted}"')
    if value is None:
        return None
    if wanted == "string":
        is_nested = isinstance(value, dict | list)
        return json.dumps(jsonable(value), ensure_ascii=False, separators=(",", ":")) if is_nested else to_text(value)
    if wanted in ("number", "integer") and (isinstance(value, bool) or (isinstance(value, str) and not value.strip())):
        return int(value is True)
    try:
        return convert(value, wanted)
    except ValueError as error:
        if strict:
            raise PermanentError(f'the field "{name}" {error}') from None
        return value
