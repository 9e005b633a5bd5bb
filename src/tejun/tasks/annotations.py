"""What a Python annotation asks of a value."""

import collections.abc
import types
import typing
from typing import Any

from ..language import convert, describe, to_json, to_text

_TYPE_NAMES: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    collections.abc.Mapping: "object",
}


def is_model(annotation: Any) -> bool:
    """Whether this is a Pydantic model, told without importing Pydantic."""
    return isinstance(annotation, type) and hasattr(annotation, "model_validate")


def allows_null(annotation: Any) -> bool:
    return annotation is Any or type(None) in typing.get_args(annotation)


def coerce(value: Any, annotation: Any) -> Any:
    """Convert a value to its annotation, or raise `ValueError` with the end of a sentence saying why not.

    An annotation that we do not know lets anything through.
    """
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is typing.Union or origin is types.UnionType:
        return _coerce_to_any(value, arguments)
    if origin is typing.Literal:
        for choice in arguments:
            if to_text(value).lower() == to_text(choice).lower():
                return choice
        raise ValueError(f"must be one of {', '.join(map(to_json, arguments))}, not {describe(value)}")
    if is_model(origin):
        return origin.model_validate(value)
    if getattr(origin, "__name__", "") == "Path" and isinstance(value, str):
        return origin(value)
    if not isinstance(origin, type) or origin not in _TYPE_NAMES:
        return value
    if not isinstance(value, origin) or isinstance(value, bool):
        value = convert(value, _TYPE_NAMES[origin])
    if origin is list and arguments and arguments[0] is not Any:
        return [_coerce_part(n, each, arguments[0]) for n, each in enumerate(value)]
    if origin is dict and arguments and arguments[-1] is not Any:
        return {key: _coerce_part(key, each, arguments[-1]) for key, each in value.items()}
    return value


def schema_of(annotation: Any) -> dict[str, Any]:
    """The JSON Schema for an annotation; empty where it does not say."""
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is typing.Union or origin is types.UnionType:
        choices = [schema_of(each) for each in arguments if each is not type(None)]
        return {} if {} in choices else choices[0] if len(choices) == 1 else {"anyOf": choices}
    if origin is typing.Literal:
        return schema_of(type(arguments[0])) | {"enum": list(arguments)}
    if is_model(origin) or typing.is_typeddict(origin):
        return {"type": "object"}
    if origin is list and arguments:
        return {"type": "array", "items": schema_of(arguments[0])}
    return {"type": _TYPE_NAMES[origin]} if isinstance(origin, type) and origin in _TYPE_NAMES else {}


def _coerce_part(key: Any, value: Any, annotation: Any) -> Any:
    try:
        return coerce(value, annotation)
    except ValueError as error:
        if hasattr(error, "errors"):
            raise
        raise ValueError(f"at [{to_json(key)}] {error}") from None


def _coerce_to_any(value: Any, choices: tuple[Any, ...]) -> Any:
    if value is None and type(None) in choices:
        return None
    exact = [each for each in choices if (typing.get_origin(each) or each) is type(value)]
    errors = []
    for choice in exact or [each for each in choices if each is not type(None)]:
        try:
            return coerce(value, choice)
        except ValueError as error:
            errors.append(error)
    raise errors[0]
