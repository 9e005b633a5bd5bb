"""Whether the server can do its work. Anyone may ask, so it is cheap to answer, and the answer is one of few."""

import logging
import shutil
import threading
import time

from tejun.control.workers.pool import QueueFull, RunPool
from tejun.storage.database import StoreError

log = logging.getLogger(__name__)

STALL_SECONDS = 30
PROBE_SECONDS = 1
"""The journal is written to this often at most, however many ask."""
LOCKED_SECONDS = 5
FULL_SECONDS = 3
"""For this long after a write found no room, a smaller one that fits proves nothing."""
LEAST_FREE_BYTES = 1024 * 1024

UNWRITABLE = "the journal cannot be written"
STALLED = "the scheduler has stalled"
STOPPING = "the server is stopping"


class Health:
    def __init__(self, pool: RunPool) -> None:
        self._pool = pool
        self._database = pool.store.database
        self._last_tick = time.monotonic()
        self._probing = threading.Lock()
        self._probed = float("-inf")
        self._verdict = ""

    def problem(self) -> str:
        """What is wrong, if anything."""
        is_stalled = time.monotonic() - min(self._last_tick, self._pool.last_watch) > STALL_SECONDS
        return self._journal_problem() or (STALLED if is_stalled else "")

    def tick(self) -> None:
        """Call when the scheduler has done all that was due. After a failure it looks for room, though nobody asks."""
        self._last_tick = time.monotonic()
        if self._verdict or self._was_just_full():
            self._journal_problem()

    def _journal_problem(self) -> str:
        """One thread probes, and the others do not wait for it."""
        if not self._probing.acquire(blocking=False):
            return UNWRITABLE if time.monotonic() - self._probed > LOCKED_SECONDS else self._verdict
        try:
            self._database.require_current()
            if time.monotonic() - self._probed >= PROBE_SECONDS:
                self._probed = time.monotonic()
                self._probe()
        except QueueFull:
            self._verdict = STOPPING
        except (StoreError, OSError) as error:
            if not self._verdict:
                log.error("not healthy: %s", error)
            self._verdict = UNWRITABLE
        finally:
            self._probing.release()
        return self._verdict or (UNWRITABLE if self._was_just_full() else "")

    def _probe(self) -> None:
        # SQLite reuses its log, so a small write can succeed on a disk that has no room for a run.
        if self._was_just_full() or shutil.disk_usage(self._database.directory).free < LEAST_FREE_BYTES:
            raise StoreError(f"there is no room for the journal {self._database.path}")
        with self._pool.admitting():
            self._database.touch()
        if self._verdict:
            self._verdict = ""
            log.info("the journal can be written again")
            self._pool.retry_stalled()

    def _was_just_full(self) -> bool:
        return time.monotonic() - self._database.last_full < FULL_SECONDS
