"""A program's own types that it has said how to store and load."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tejun.language import WorkflowError

T = TypeVar("T")


class StoredType(NamedTuple):
    name: str
    store: Callable[[Any], Any]
    load: Callable[[Any], Any]


BY_CLASS: dict[type, StoredType] = {}
_BY_NAME: dict[str, StoredType] = {}


def register_type(kind: type[T], name: str, *, store: Callable[[T], Any], load: Callable[[Any], T]) -> None:
    """Let the journal and the cache keep objects of this class and its subclasses, such as ORM rows.

    `store` turns one into JSON values, bytes or dates, and `load` turns those back. Two objects that are stored
    alike count as the same input. `name` is kept with each, so it must be unique in the process and never change.
    """
    BY_CLASS[kind] = _BY_NAME[name] = StoredType(name, store, load)


def stored_type_of(value: Any) -> StoredType | None:
    return next((BY_CLASS[kind] for kind in type(value).__mro__ if kind in BY_CLASS), None)


def load_object(name: str, stored: Any) -> Any:
    if name not in _BY_NAME:
        raise WorkflowError(
            f'a stored value is of the type "{name}", which is not registered here; '
            "call sdk.register_type for it in a file under `tasks:`"
        )
    try:
        return _BY_NAME[name].load(stored)
    except Exception as error:
        raise WorkflowError(f'a stored "{name}" cannot be loaded: {type(error).__name__}: {error}') from error
