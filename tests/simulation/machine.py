"""The computer that tejun runs on: its processes, threads, clock and disk.

Tasks that would get a thread take turns on this one, in an order that the dice choose, and the clock jumps. So a
seed always gives the same schedule, and nothing waits. SQLite and the journal's files are real.
"""

import heapq
import itertools
import sqlite3
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from tejun import Store
from tejun.runtimes.shared.scheduler import Scheduler
from tejun.runtimes.shared.threads import Workers

from .dice import AT_COMMIT, AT_THREAD

TIMEOUT_SECONDS = 30
_SYNCHRONOUS_FULL = 2


class Killed(BaseException):
    """Unwinds a process that has died. Nothing that it does on the way reaches the disk or the service."""


class Machine:
    def __init__(self, dice):
        self.dice = dice
        self.process = None
        self.unsynced = [0]
        """The length of the write-ahead log at its last sync, and after each commit since."""

    @contextmanager
    def started(self, home):
        """A new process on the journal in `home`."""
        if not home.exists():
            home.mkdir()
            (home / "journal.db").write_bytes(_empty_journal())
        self.process = process = Process(self, home)
        with patch.multiple(
            "tejun.runtimes.run",
            Scheduler=lambda: _TakingTurns(process),
            Workers=lambda loop: _Threads(process),
        ):
            try:
                yield process
            finally:
                process.exit()


class Process:
    def __init__(self, machine, home):
        self.dice = machine.dice
        self.store = Store(home)
        self.is_dead = False
        self.seconds = 0.0
        self.pending = []
        """What its threads have yet to do, by the time at which it is due."""
        self.stall = 0
        """How much longer than usual the task that has the turn takes to return."""
        self.stored = b""
        """The journal's bytes at the exit, with every version of a page that the log still had."""
        self._machine = machine
        self._numbers = itertools.count()
        self._database, self._log = home / "journal.db", home / "journal.db-wal"
        self._remains = None
        self._is_writing = self._is_disk_full = False
        self._real_transaction, self.store.database.transaction = self.store.database.transaction, self._transaction

    def later(self, work, seconds=0):
        heapq.heappush(self.pending, (self.seconds + seconds + self.dice.random() / 100, next(self._numbers), work))

    def lateness(self):
        """Long enough for a timeout, and over before or after whatever follows that."""
        return TIMEOUT_SECONDS + self.dice.choice([0.02, 0.08, 0.5, 10])

    def kill(self, *, power_cut=False):
        """A power cut also loses some of the latest commits, but none from before the last sync."""
        unsynced = self._machine.unsynced
        if power_cut:
            kept = self.dice.choice([0, self.dice.randrange(len(unsynced))])
            if lost := len(unsynced) - 1 - kept:
                self.dice.count("lost commits", str(lost))
            unsynced[:] = [unsynced[kept]]
        self._remains = _read(self._database), _read(self._log)[: unsynced[-1]]
        self.is_dead = True

    def rest(self):
        """The power may also fail once a command has done all its work, as it may while a server is idle."""
        if not self.is_dead and self.dice.fault(["power cut"], 0.1, "after the command"):
            self.kill(power_cut=True)

    def exit(self):
        """Closing the last connection moves the log into the database and syncs it, which a killed process does not."""
        self.is_dead = True
        self.stored = _read(self._database) + _read(self._log)
        vars(self.store.database._local).clear()
        if self._remains:
            self._database.write_bytes(self._remains[0])
            self._log.write_bytes(self._remains[1])
        else:
            self._machine.unsynced[:] = [0]

    @contextmanager
    def _transaction(self, **options):
        if self.is_dead:
            raise Killed
        if self._is_writing:
            with self._real_transaction(**options) as connection:
                yield connection
            return
        self._is_writing = True
        try:
            with self._real_transaction(**options) as connection:
                yield connection
                fault = self._before_commit()
                is_synced = connection.execute("PRAGMA synchronous").fetchone()[0] >= _SYNCHRONOUS_FULL
        finally:
            self._is_writing = False
        unsynced = self._machine.unsynced
        unsynced[:] = [*([] if is_synced else unsynced), self._log.stat().st_size]
        if fault == "kill after a commit":
            self.kill()
            raise Killed

    def _before_commit(self):
        fault = None if self._is_disk_full else self.dice.fault(AT_COMMIT, 0.07)
        self._is_disk_full |= fault == "full disk"
        if self._is_disk_full:
            raise _sqlite_error("SQLITE_FULL", "database or disk is full")
        if fault == "failed write":
            raise _sqlite_error("SQLITE_IOERR_WRITE", "disk I/O error")
        if fault in ("kill before a commit", "power cut"):
            self.kill(power_cut=fault == "power cut")
            raise Killed
        return fault


class _Threads(Workers):
    def __init__(self, process):
        super().__init__()
        self._process = process

    def submit(self, work):
        process = self._process

        def take_turn():
            process.stall = 0
            if afterwards := work():
                process.later(afterwards, process.stall)

        process.later(take_turn, process.lateness() if process.dice.fault(["slow start"], 0.04) else 0)


class _TakingTurns(Scheduler):
    def __init__(self, process):
        super().__init__()
        self._process = process

    def clock(self):
        return self._process.seconds

    def run(self, work, on_idle):
        def unless_killed():
            try:
                on_idle()
            except Killed:  # Let the work unwind now, and not when it is collected.
                self.suspend(stop_attempts=True)

        return super().run(work, unless_killed)

    def _block(self):
        process = self._process
        next_alarm = self._timers[0][0] if self._timers else float("inf")
        fault = None if process.is_dead else process.dice.fault(AT_THREAD[1:], 0.02)
        if fault == "cancellation":
            self.cancel_all()
        elif fault == "graceful stop":
            self.suspend(stop_attempts=process.dice.chance(0.5))
        elif process.pending and process.pending[0][0] < next_alarm:
            process.seconds, _, work = heapq.heappop(process.pending)
            work()
        else:
            assert self._timers, "the run waits for something that will never happen"
            process.seconds = next_alarm


@cache
def _empty_journal():
    """Creating one for each schedule would be a tenth of the work."""
    with tempfile.TemporaryDirectory() as folder:
        Store(folder).holder().release()
        return Path(folder, "journal.db").read_bytes()


def _sqlite_error(name, message):
    error = sqlite3.OperationalError(message)
    error.sqlite_errorname = name
    return error


def _read(path):
    return path.read_bytes() if path.exists() else b""
