"""Finds any of a growing set of texts, in time that does not grow with the set."""

from collections.abc import Iterator

SHORT = 4
"""A shorter text is found only as a whole word, or a secret "a" would eat every word with an a."""
_FEW = 300
"""Up to this many, a search for each is quicker than a look at every position."""


class TextFinder:
    """One thread may add while others search."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._short: list[str] = []
        self._long: list[str] = []
        self._lengths_by_start: dict[str, frozenset[int]] = {}

    def add(self, text: str) -> None:
        if text not in self._texts:
            self._texts.add(text)
            start = text[:SHORT]
            self._lengths_by_start[start] = self._lengths_by_start.get(start, frozenset()) | {len(text)}
            (self._short if len(text) < SHORT else self._long).append(text)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each one in `text`, with no overlap: the leftmost wins, and then the longest."""
        found = [span for span in _search(self._short, text) if _is_whole_word(text, *span)] if self._short else []
        found += _search(self._long, text) if len(self._long) <= _FEW else self._scan(text)
        spans: list[tuple[int, int]] = []
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if not spans or start >= spans[-1][1]:
                spans.append((start, end))
        return spans

    def _scan(self, text: str) -> Iterator[tuple[int, int]]:
        for start in range(len(text) - SHORT + 1):
            for length in self._lengths_by_start.get(text[start : start + SHORT], ()):
                if start + length <= len(text) and text[start : start + length] in self._texts:
                    yield start, start + length


def _search(wanted: list[str], text: str) -> Iterator[tuple[int, int]]:
    for each in [each for each in wanted if each in text]:
        start = -1
        while (start := text.find(each, start + 1)) >= 0:
            yield start, start + len(each)


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not any(each.isascii() and each.isalnum() for each in text[max(start - 1, 0) : start] + text[end : end + 1])
