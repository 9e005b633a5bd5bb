"""The workers that have no run just now."""

import threading
import time

from .handle import Worker
from .messages import Setup

IDLE_SECONDS = 3
"""How long a worker waits for another run. The latest one stays for good, unless it has grown large."""


class Reserve:
    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._leaving: list[threading.Thread] = []
        self._lock = threading.Lock()

    def take(self, setup: Setup) -> Worker:
        while True:
            with self._lock:
                worker = self._idle.pop() if self._idle else None
            if worker is None:
                return Worker(setup)
            if worker.is_alive:
                return worker
            self.dismiss(worker)

    def put_back(self, worker: Worker) -> None:
        with self._lock:
            self._idle.append(worker)

    def dismiss(self, worker: Worker) -> None:
        leaving = threading.Thread(target=worker.close, name="tejun-dismiss", daemon=True)
        leaving.start()
        with self._lock:
            self._leaving = [*filter(threading.Thread.is_alive, self._leaving), leaving]

    def shrink(self) -> None:
        with self._lock:
            long_ago = time.monotonic() - IDLE_SECONDS
            spare = [each for each in self._idle if each.is_large or each is not self._idle[-1]]
            surplus = [each for each in spare if each.idle_since < long_ago]
            self._idle = [each for each in self._idle if each not in surplus]
        for worker in surplus:
            self.dismiss(worker)

    def close(self) -> None:
        """Wait until all have left."""
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            self.dismiss(worker)
        for leaving in self._leaving:
            leaving.join()
