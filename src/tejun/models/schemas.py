"""Fits a JSON Schema to the part of the standard that a provider can enforce."""

from collections.abc import Callable, Iterator, Set
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tejun.language import to_json

from .messages import Json

COMMON_KEYWORDS = frozenset(
    {"type", "title", "description", "enum", "anyOf", "items", "$ref", "$defs", "definitions"}
    | {"properties", "required", "additionalProperties"}
)


def reduced(schema: Any, keywords: Set[str] = COMMON_KEYWORDS) -> Any:
    """The schema with only these keywords. The others go into descriptions, where the model still reads them."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:  # Providers allow nothing beside it.
        keywords_here = keywords & {"$ref", "$defs", "definitions"}
        return _map({k: v for k, v in schema.items() if k in keywords_here}, lambda s: reduced(s, keywords))
    schema = {"anyOf" if key == "oneOf" else key: value for key, value in schema.items() if key != "$schema"}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    kept = {key: value for key, value in schema.items() if key in keywords}
    if others := {key: value for key, value in schema.items() if key not in keywords}:
        kept["description"] = f"{kept.get('description', '')} {to_json(others)}".lstrip()
    return _map(kept, lambda part: reduced(part, keywords))


def closed(schema: Json) -> Json | None:
    """The schema for a strict mode, which needs every value's type; None if some have none."""
    schema = reduced(schema)
    return _close(schema) if all(map(_is_fully_typed, walk(schema))) else None


def with_items(schema: Any) -> Any:
    """The schema with `items` for every list, which providers demand. The one that is added allows anything."""
    if not isinstance(schema, dict):
        return schema
    return ({"items": {}} if "array" in schema.get("type", "") else {}) | _map(schema, with_items)


def has_plain_refs(schema: Json) -> bool:
    """Whether each `$ref` names an entry of `$defs` or `definitions`, and none leads back to itself."""
    sections = ("$defs", "definitions")
    targets = {f"#/{key}/{name}": part for key in sections for name, part in schema.get(key, {}).items()}
    if not _refs_in(schema) <= targets.keys():
        return False
    try:
        TopologicalSorter({ref: _refs_in(part) for ref, part in targets.items()}).prepare()
    except CycleError:
        return False
    return True


def walk(schema: Any) -> Iterator[Any]:
    """The schema and all those inside it."""
    yield schema
    if isinstance(schema, dict):
        parts: list[Any] = []
        _map(schema, parts.append)
        for part in parts:
            yield from walk(part)


def _refs_in(schema: Any) -> set[str]:
    return {part["$ref"] for part in walk(schema) if isinstance(part, dict) and "$ref" in part}


def _is_fully_typed(schema: Any) -> bool:
    if not isinstance(schema, dict) or schema.keys().isdisjoint({"type", "anyOf", "$ref"}):
        return False
    if "anyOf" in schema and "type" in schema:  # Strict modes take one or the other.
        return False
    if "object" in schema.get("type", ""):
        return bool(schema.get("properties")) and schema.get("additionalProperties", False) is False
    return "array" not in schema.get("type", "") or "items" in schema


def _close(schema: Json) -> Json:
    schema = _map(schema, _close)
    if "properties" not in schema:
        return schema
    # Anthropic's models must write the required properties first, and pass over an optional one listed before them.
    ordered = sorted(schema["properties"].items(), key=lambda item: item[0] not in schema.get("required", ()))
    return schema | {"properties": dict(ordered), "additionalProperties": False}


def _map(schema: Json, change: Callable[[Any], Any]) -> Json:
    """A copy with `change` applied to each schema directly inside."""
    copy = dict(schema)
    for key, value in schema.items():
        if key in ("properties", "$defs", "definitions"):
            copy[key] = {name: change(part) for name, part in value.items()}
        elif key in ("anyOf", "prefixItems"):
            copy[key] = [change(part) for part in value]
        elif key == "items" or (key == "additionalProperties" and isinstance(value, dict)):
            copy[key] = change(value)
    return copy
