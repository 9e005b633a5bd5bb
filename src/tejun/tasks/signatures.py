"""The parameters and annotations of a task's function."""

import inspect
import sys
import typing
from functools import partial
from typing import Any

if sys.version_info >= (3, 14):  # Annotations are computed on demand, and may hold unquoted names that do not exist.
    from annotationlib import Format, get_annotations

    signature_of = partial(inspect.signature, annotation_format=Format.FORWARDREF)
    _annotations_of = partial(get_annotations, format=Format.FORWARDREF)
else:
    signature_of = inspect.signature
    _annotations_of = inspect.get_annotations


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
