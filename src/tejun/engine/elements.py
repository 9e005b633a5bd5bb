"""What a `foreach` goes over, as a list: a program may hand it a query's result, a generator or a set."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from tejun.language import describe
from tejun.language.expressions.limits import MAX_ELEMENTS

from .failure import Failed, Failure


class Elements:
    """Keeps what each iterator gave, since a second loop over it would otherwise find it empty."""

    def __init__(self) -> None:
        self._drained: dict[int, tuple[object, list[Any]]] = {}

    def of(self, value: Any) -> list[Any]:
        # Going over a map or a data frame would give its keys, which is seldom what was meant.
        is_map = hasattr(value, "keys") and hasattr(value, "__getitem__")
        if is_map or isinstance(value, str | bytes | bytearray) or not isinstance(value, Iterable):
            hint = "; use keys() or values()" if isinstance(value, dict) else ""
            raise Failed(Failure(f"`foreach` needs a list, not {describe(value)}{hint}", "InputError"))
        if isinstance(value, set | frozenset):  # Python orders a set differently in the process that resumes.
            return sorted(value, key=lambda each: (0, each) if isinstance(each, int | float) else (1, repr(each)))
        if not isinstance(value, Iterator):
            return _read(value)
        if id(value) not in self._drained:
            self._drained[id(value)] = value, _read(value)
        return self._drained[id(value)][1]


def _read(iterable: Iterable[Any]) -> list[Any]:
    try:
        elements = list(islice(iterable, MAX_ELEMENTS + 1))
    except Exception as error:  # Fatal, as going over it again would give only the rest.
        message = f"`foreach` could not read its elements: {error}"
        raise Failed(Failure(message, type(error).__name__, fatal=True)) from None
    if len(elements) > MAX_ELEMENTS:
        message = f"`foreach` was given more than the limit of {MAX_ELEMENTS:,} elements"
        raise Failed(Failure(message, "LimitError", fatal=True))
    return elements
