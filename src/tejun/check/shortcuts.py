"""Lays shortcuts along a long list, so that a search passes n steps that do not concern it in log n moves."""

from .paths import Point, Span
from .reads import Reading

SPAN_STEPS = 8


class Spans:
    """Cuts a list into spans, and merges neighbours of equal size as a binary counter carries."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._touched = self._written = 0
        self._closed: list[tuple[Span, int, int]] = []
        """Each span so far, with the position that it starts at and its size."""
        self._start: Point | None = None
        self._position = 0

    def reach(self, point: Point, position: int, origin: int) -> Point:
        """Note the point before a step, to which no edge leads from higher up than `origin`."""
        reading = self._reading
        while origin < self._position and self._closed:
            span, self._position, _ = self._closed.pop()
            self._start = span.start
            reading.touched |= span.touched
            reading.written |= span.written
        if self._start and origin >= self._position:
            if position - self._position < SPAN_STEPS:
                return point
            point = Point(point.known, [point])
            point.shortcuts = self._close_span(Span(self._start, reading.touched, reading.written))
        self._touched |= reading.touched
        self._written |= reading.written
        reading.touched = reading.written = 0
        self._start, self._position = point, position
        return point

    def close(self) -> None:
        self._reading.touched |= self._touched
        self._reading.written |= self._written

    def _close_span(self, span: Span) -> list[Span]:
        """All the spans that end here, longest first."""
        spans, position, size = [span], self._position, 1
        while self._closed and self._closed[-1][2] == size:
            earlier, position, _ = self._closed.pop()
            span = Span(earlier.start, earlier.touched | span.touched, earlier.written | span.written)
            spans.append(span)
            size *= 2
        self._closed.append((span, position, size))
        return spans[::-1]
