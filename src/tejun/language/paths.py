"""Fields of a map, named by paths such as `user.emails[0]` or `["a.b"]`.

A name is a path only if all of it reads as one, so `Order no.` and `Price [USD]` are plain keys. A key that is
spelled like the whole path comes first, and `No.1` is a path only in a map that has `No`.
"""

import json
import re
from typing import Any

MISSING: Any = object()
MAX_POSITION = 100_000

_NAME = r"(?!\s)[^.\[\]]++(?<!\s)"
_BRACKETS = r"""\[(?:("(?:[^"\\]|\\.)*+")|'([^']*+)'|(-?[0-9]{1,9}))\]"""
_PATH = re.compile(rf"(?:{_NAME}|{_BRACKETS})(?:\.{_NAME}|\.?{_BRACKETS})*")
_NUMBERED_NAME = re.compile(r"[^.\[]*+(\.\d[^.\[]*+)+")
_SEGMENT = re.compile(rf"{_BRACKETS}|({_NAME})")


def keys_of(path: str, entries: dict[str, Any]) -> list[str]:
    """The keys that `path` follows into this map, outermost first."""
    if path in entries or not _PATH.fullmatch(path):
        return [path]
    try:
        keys = [json.loads(quoted) if quoted else "".join(others) for quoted, *others in _SEGMENT.findall(path)]
    except ValueError:
        return [path]
    return [path] if keys[0] not in entries and _NUMBERED_NAME.fullmatch(path) else keys


def read_field(entries: dict[str, Any], path: str) -> Any:
    """The value at `path`, or `MISSING`."""
    value: Any = entries
    for key in keys_of(path, entries):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and (position := _position(key, value)) is not None and position < len(value):
            value = value[position]
        else:
            return MISSING
    return value


def with_field(entries: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """A copy with `value` at `path`. What is missing on the way is made: a list before a number, else a map."""
    return dict(_put(entries, keys_of(path, entries), value))


def without_field(entries: dict[str, Any], path: str) -> dict[str, Any]:
    return entries if read_field(entries, path) is MISSING else with_field(entries, path, MISSING)


def only_fields(entries: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """The fields at `paths`, each under its last key; or, if two paths end alike, each at its whole path."""
    routes = {tuple(keys_of(path, entries)): read_field(entries, path) for path in paths}
    end_alike = len({keys[-1] for keys in routes}) < len(routes)
    kept: dict[str, Any] = {}
    for keys, value in routes.items():
        if value is not MISSING:
            kept = _put(kept, list(keys if end_alike else keys[-1:]), value)
    return kept


def _position(key: str, whole: Any) -> int | None:
    """The position that a key stands for, if any. A negative one counts from the end of a list."""
    if not key.removeprefix("-").isdecimal() or len(key) > 10:
        return None
    position = int(key) + (len(whole) if int(key) < 0 and isinstance(whole, list) else 0)
    return position if position >= 0 else None


def _put(whole: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    key, *rest = keys
    position = _position(key, whole)
    elements = list(whole) if isinstance(whole, list) else []
    if position is not None and position <= max(MAX_POSITION, len(elements)) and not isinstance(whole, dict):
        elements += [None] * (position + 1 - len(elements))
        element = _put(elements[position], rest, value)
        elements[position] = None if element is MISSING else element
        return elements
    entries = dict(whole) if isinstance(whole, dict) else {}
    entries[key] = _put(entries.get(key), rest, value)
    if entries[key] is MISSING:
        del entries[key]
    return entries
