"""Tells whether the process that holds a run is alive, by a file lock that dies with it.

The locks are SQLite's own, which work alike on every system and between threads. A holder also locks a
byte of the folder itself, which still stands if a task reads or deletes the lock file.
"""

import os
import sqlite3
from contextlib import closing, suppress

from .byte_locks import ByteLock, is_locked

BUSY_SECONDS = 60


def lock(path: str) -> sqlite3.Connection:
    """Wait for the lock on `path`. Closing the result releases it."""
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    return connection


class Holder:
    """Proof of life for the runs that name it. No name is used twice, so removing the file is free of races."""

    def __init__(self, directory: str, *, for_one_run: bool = False) -> None:
        self.name = os.urandom(8).hex()
        self._path = _path(directory, self.name)
        self._lock = lock(self._path)
        self._folder_lock = ByteLock(directory, _offset(self.name), inherited=True)
        self._for_one_run = for_one_run

    def run_ended(self) -> None:
        if self._for_one_run:
            self.release()

    def release(self) -> None:
        self._lock.close()
        self._folder_lock.unlock()  # For its copies too.
        self._folder_lock.close()
        with suppress(OSError):
            os.remove(self._path)


class SharedHolder(Holder):
    """Another process's hold, for its worker. It counts as alive for as long as either does."""

    def __init__(self, directory: str, name: str) -> None:
        self.name = name
        self._folder_lock = ByteLock(directory, _offset(name), inherited=True)
        self._for_one_run = False

    def release(self) -> None:
        self._folder_lock.close()


def is_alive(directory: str, holder: str | None) -> bool:
    if holder and is_locked(directory, _offset(holder)):
        return True
    if not holder or not os.path.exists(path := _path(directory, holder)):
        return False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    with suppress(OSError):
        os.remove(path)
    return False


def cancel_request_path(directory: str, run_id: str) -> str:
    return os.path.join(directory, f"{run_id}.cancel")


def cancel_requests(directory: str) -> set[str]:
    with suppress(OSError):
        return {name.removesuffix(".cancel") for name in os.listdir(directory) if name.endswith(".cancel")}
    return set()


def _offset(holder: str) -> int:
    return int(holder, 16) % 2**62


def _path(directory: str, holder: str) -> str:
    return os.path.join(directory, f"{holder}.lock")
