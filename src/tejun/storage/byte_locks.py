"""Locks that last until they are released, whatever else this process does with the file.

SQLite uses POSIX locks, all of which a process loses when it closes any descriptor of the file: a task that
copies or archives the project does that. Linux has locks that belong to one descriptor, and that other
processes see as they see POSIX ones. Where they are missing, these do nothing.
"""

import os
import struct
import sys
import weakref
from contextlib import suppress

if sys.platform == "linux":
    import fcntl


class ByteLock:
    """A shared lock on one byte of a file or folder. Closing it drops this process's POSIX locks on that file.

    One that is `inherited` is among the `copies_of_inherited`.
    """

    def __init__(self, path: str, offset: int, *, inherited: bool = False) -> None:
        self.inherited = inherited
        self._descriptor: int | None = None
        if sys.platform == "linux":
            with suppress(OSError):
                self._descriptor = os.open(path, os.O_RDONLY)
                _open_locks[id(self)] = self
                fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, offset, 1, 0))

    def unlock(self) -> None:
        if sys.platform == "linux" and self._descriptor is not None:
            with suppress(OSError):
                fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_UNLCK, os.SEEK_SET, 0, 0, 0))

    def copy(self) -> int | None:
        with suppress(OSError):
            if (descriptor := self._descriptor) is not None:
                copy = os.dup(descriptor)
                if self._descriptor is not None:
                    return copy
                os.close(copy)  # Another thread has closed the lock, and the number may be another file's by now.
        return None

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    __del__ = close


def copies_of_inherited() -> list[int]:
    """New descriptors for a child process, which then keeps these locks until it ends or they are unlocked."""
    copies = []
    for lock in filter(None, (reference() for reference in _open_locks.valuerefs())):
        if lock.inherited and (copy := lock.copy()) is not None:
            copies.append(copy)
    return copies


def is_locked(folder: str, offset: int) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                found = fcntl.fcntl(
                    descriptor, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0)
                )
            finally:
                os.close(descriptor)
            return bool(_FLOCK.unpack(found)[0] != fcntl.F_UNLCK)
    return False


def _close_inherited() -> None:
    """A forked child shares its parent's locks, and must not keep them after the parent has died."""
    for lock in list(_open_locks.values()):
        lock.close()


_FLOCK = struct.Struct("hhqqi4x")  # struct flock: type, whence, start, length, pid.
_open_locks: weakref.WeakValueDictionary[int, ByteLock] = weakref.WeakValueDictionary()
if sys.platform == "linux":
    os.register_at_fork(after_in_child=_close_inherited)
