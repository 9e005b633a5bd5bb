"""The order in which a pool's threads write to the journal. SQLite's own wait for its lock is slow and unfair."""

import heapq
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count


class FairLock:
    """A lock that goes to whoever has waited longest beyond their patience, so that nobody starves."""

    def __init__(self) -> None:
        self._waiting: list[tuple[float, int, threading.Event]] = []
        self._tickets = count()
        self._is_taken = False
        self._lock = threading.Lock()

    @contextmanager
    def take(self, patience: float = 0) -> Iterator[None]:
        """Those who come within `patience` seconds may go first."""
        with self._lock:
            must_wait, self._is_taken = self._is_taken, True
            if must_wait:
                turn = threading.Event()
                heapq.heappush(self._waiting, (time.monotonic() + patience, next(self._tickets), turn))
        if must_wait:
            turn.wait()
        try:
            yield
        finally:
            with self._lock:
                self._is_taken = bool(self._waiting)
                if self._waiting:
                    heapq.heappop(self._waiting)[-1].set()
