"""The limits on what one expression may build and do."""

import re
import time
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

MAX_ELEMENTS = 5_000_000
MAX_CHARACTERS = 200_000_000
MAX_ROUNDS = 1_000_000
MAX_DIGITS = 4000
MAX_SECONDS = 30

_SCALARS = frozenset({str, int, float, Decimal, type(None)})
_CONTAINERS = (list, tuple, dict)
_SHORT = 100


def check_size(size: float, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(f"this is more than the limit of {limit:,} {unit} for one expression")


def check_pattern(pattern: str) -> None:
    """Refuse the usual cause of exponential backtracking, as nothing can interrupt a search once it runs.

    That is a repeated group which one repeat inside it can fill alone, in a pattern that can fail after it.
    """
    if ")" not in pattern:
        return
    shape = re.sub(r"(?s)\\.|\[\^?+\]?+(?:\\.|[^\]])*+\]", "a", pattern)
    shape = re.sub(r"\{\d*,\}", "+", re.sub(r"\(\?(?::|P<\w+>)", "(", shape))
    for group in re.finditer(r"\((?!\?)([^()]*+)\)[*+]\??+[^+]", shape):
        for choice in group[1].split("|"):
            repeats = re.findall(r"[^*+?]([*+?]?[+?]?)", choice)
            needed = [each for each in repeats if each[:1] in ("", "+")]
            if len(needed) <= 1 and any(each in ("+", "*", "+?", "*?") for each in needed or repeats):
                raise ValueError(
                    "this pattern repeats a repeat, which can take for ever on a text that nearly matches; "
                    r"make the inner one possessive, as in (\w++\s?)+"
                )


class Work:
    """What one evaluation has spent so far."""

    _rounds = _elements = _characters = 0
    _started = 0.0
    _searched: list[tuple[list[Any], Any]] | None = None

    def round(self) -> None:
        self._rounds += 1
        if self._rounds % 16 == 1:  # Reading this clock costs as much as a short round.
            self._started = self._started or time.thread_time()
            check_size(time.thread_time() - self._started, MAX_SECONDS, "seconds of computing")
        check_size(self._rounds, MAX_ROUNDS, "rounds of `for`")

    def built(self, value: Any, times: int = 1) -> Any:
        if isinstance(value, str | bytes):
            self._characters += len(value) * times
            check_size(self._characters, MAX_CHARACTERS, "characters")
        elif isinstance(value, _CONTAINERS):
            self._elements += len(value) * times
            check_size(self._elements, MAX_ELEMENTS, "elements")
        return value

    def repeated(self, value: Any, times: int) -> None:
        """Holding a value many times is cheap, but whoever copies or stores it pays for everything inside."""
        self.built(value, max(times, 1))
        if isinstance(value, _CONTAINERS):
            for each in _parts(value):
                if type(each) is not int:
                    self.repeated(each, times)

    def collected(self, whole: Any) -> Any:
        """Count whatever the result of a comprehension holds more than once, at any depth."""
        seen, pending = set(), [whole]
        while pending:
            for each in _parts(pending.pop()):
                is_text = isinstance(each, str)
                if len(each) < _SHORT if is_text else not isinstance(each, _CONTAINERS):
                    continue
                if id(each) in seen:
                    self.repeated(each, 1)
                elif not is_text:
                    pending.append(each)
                seen.add(id(each))
        return whole

    def searchable(self, whole: Any, part: Any, make_index: Callable[[list[Any]], Any]) -> Any:
        """`whole`, or an index that gives the same answer, so that `in` inside a loop does not scan it each time."""
        if not self._rounds or type(whole) is not list or len(whole) < _SHORT or type(part) not in _SCALARS:
            return whole
        for known, index in self._searched or ():
            if known is whole:
                return index or whole
        index = make_index(whole) if _SCALARS.issuperset(map(type, whole)) else None
        self._searched = [(whole, index), *(self._searched or ())][:8]
        return index or whole


def _parts(container: Iterable[Any]) -> Iterable[Any]:
    return container.values() if isinstance(container, dict) else container
