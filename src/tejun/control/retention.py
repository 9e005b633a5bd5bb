"""Prunes a server's journal as time passes."""

import logging
import threading
import time

from tejun.storage.database import StoreError
from tejun.storage.store import Store

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 3600


class Retention:
    """Keeps finished runs for so many `days`, or with None for ever."""

    def __init__(self, store: Store, days: float | None) -> None:
        self._store = store
        self._seconds = None if days is None else days * 86400
        self._due = time.monotonic()
        self._pruning: threading.Thread | None = None

    def tick(self) -> None:
        """It prunes on a thread of its own, as a long backlog must not hold up the schedules."""
        if self._seconds is None or time.monotonic() < self._due or (self._pruning and self._pruning.is_alive()):
            return
        self._due = time.monotonic() + min(max(self._seconds / 10, 1), _LONGEST_PAUSE_SECONDS)
        self._pruning = threading.Thread(target=self._prune, args=[self._seconds], name="tejun-prune", daemon=True)
        self._pruning.start()

    def _prune(self, seconds: float) -> None:
        try:
            if deleted := self._store.prune(seconds):
                log.info("old runs pruned: %s", f"{deleted:,}")
        except StoreError as error:
            log.error("old runs cannot be pruned: %s", error)
