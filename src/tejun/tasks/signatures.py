"""The parameters and annotations of a task's function."""

import sys
import typing
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

REQUIRED: Any = object()

_VAR_KEYWORDS, _COROUTINE = 0x08, 0x80  # Flags of a code object, as in `inspect`.


class Signature(NamedTuple):
    defaults: dict[str, Any]
    """Each named parameter, with its default or `REQUIRED`."""
    takes_any_keyword: bool
    is_async: bool


def signature_of(function: Callable[..., Any]) -> Signature:
    """A plain function is read directly, because importing `inspect` takes a twentieth of a small run."""
    if type(function) is FunctionType and not vars(function):
        code, last = function.__code__, function.__defaults__ or ()
        defaults = dict.fromkeys(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], REQUIRED)
        defaults.update(zip(code.co_varnames[code.co_argcount - len(last) :], last, strict=False))
        defaults.update(function.__kwdefaults__ or {})
        return Signature(defaults, bool(code.co_flags & _VAR_KEYWORDS), bool(code.co_flags & _COROUTINE))
    import inspect

    if sys.version_info >= (3, 14):
        from annotationlib import Format

        parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    else:
        parameters = inspect.signature(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return Signature(
        {each.name: REQUIRED if each.default is each.empty else each.default for each in named},
        any(each.kind is each.VAR_KEYWORD for each in parameters),
        inspect.iscoroutinefunction(function),
    )


def hints_of(annotated: Any) -> dict[str, Any]:
    """Annotations one by one, so that a name imported only for type checkers spoils no other."""
    if not (isinstance(annotated, type) or hasattr(annotated, "__code__") or hasattr(annotated, "__wrapped__")):
        annotated = getattr(annotated, "func", None) or annotated.__call__  # A partial, or a callable object.
    namespace = vars(sys.modules.get(getattr(annotated, "__module__", ""), typing))
    hints = {}
    for name, annotation in _annotations_of(annotated).items():
        holder = type("Holder", (), {"__annotations__": {name: annotation}})
        try:
            hints[name] = typing.get_type_hints(holder, namespace)[name]
        except (NameError, TypeError, AttributeError, SyntaxError):
            hints[name] = Any
    return hints


def _annotations_of(annotated: Any) -> dict[str, Any]:
    if sys.version_info >= (3, 14):  # They are computed on demand, and may hold unquoted names that do not exist.
        from annotationlib import Format, get_annotations

        return get_annotations(annotated, format=Format.FORWARDREF)
    return getattr(annotated, "__annotations__", {})
