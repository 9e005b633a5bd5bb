"""Finds the files that have changed in a folder, at a cost that does not grow with the data in it."""

import os
import stat
import time
from collections import OrderedDict
from collections.abc import Iterable

from tejun.check.discovery import is_foreign
from tejun.language import SUFFIXES

LOOKS_PER_SECOND = 500
SETTLE_SECONDS = 2
"""A folder's time is coarse, so one that changed this recently may change again and keep it."""

Stamp = tuple[int, int, int]


class FolderWatch:
    """The YAML, JSON and Python files of a folder and below, without what is hidden or installed.

    Each poll looks at the paths that matter and the folders above them, and takes all others in turn. Only a
    folder whose own time has changed is listed again.
    """

    def __init__(self, directory: str) -> None:
        self.files: dict[str, Stamp] = {}
        self._directory = directory
        self._folders: dict[str, tuple[Stamp | None, set[str]]] = {directory: (None, set())}
        self._turns: OrderedDict[str, None] = OrderedDict()
        self._close = {directory}
        self._polled = time.monotonic()
        self._changed: dict[str, Stamp | None] = {}

    def watch_closely(self, paths: Iterable[str]) -> None:
        """These files may lie anywhere, and need not exist."""
        self._close = {self._directory}
        for path in paths:
            if path not in self.files and (stamp := stamp_of(path)):
                self.files[path] = stamp
            self._close.add(path)
            while (path := os.path.dirname(path)) in self._folders and path not in self._close:
                self._close.add(path)

    def poll(self) -> dict[str, Stamp | None]:
        """The files that came, changed or went since the last poll, each with the stamp that it had."""
        now = time.monotonic()
        share, self._polled = int(max(now - self._polled, 0.5) * LOOKS_PER_SECOND), now
        turns = []
        for _ in range(min(share, len(self._turns))):
            turns.append(next(iter(self._turns)))
            self._turns.move_to_end(turns[-1])
        for path in self._close.union(turns):
            if path in self._folders:
                self._look_at_folder(path)
            elif path in self._turns or path in self._close:
                self._look_at_file(path)
        changed, self._changed = self._changed, {}
        return changed

    def _look_at_file(self, path: str) -> None:
        stamp, before = stamp_of(path), self.files.get(path)
        if stamp != before:
            self._changed.setdefault(path, before)
            if stamp:
                self.files[path] = stamp
            else:
                del self.files[path]

    def _look_at_folder(self, folder: str) -> None:
        before, known = self._folders[folder]
        stamp = stamp_of(folder, stat.S_IFDIR)
        if stamp and stamp == before:
            return
        is_settled = stamp and abs(time.time() - stamp[0] / 1e9) > SETTLE_SECONDS
        try:
            names = set(os.listdir(folder))
        except OSError:
            names = set()
        if folder != self._directory and is_foreign(*os.path.split(folder)):
            names = set()
        self._folders[folder] = stamp if is_settled else None, names
        for name in known - names:
            self._drop(os.path.join(folder, name))
        for name in (name for name in names - known if not name.startswith(".")):
            path = os.path.join(folder, name)
            if os.path.isdir(path) and not os.path.islink(path):
                self._turns[path], self._folders[path] = None, (None, set())
                self._look_at_folder(path)
            elif name.lower().endswith((*SUFFIXES, ".py")):
                self._turns[path] = None
                self._look_at_file(path)

    def _drop(self, path: str) -> None:
        self._turns.pop(path, None)
        if path in self._folders:
            self._close.discard(path)
            for name in self._folders.pop(path)[1]:
                self._drop(os.path.join(path, name))
        elif path in self.files:
            self._look_at_file(path)


def stamp_of(path: str, kind: int = stat.S_IFREG) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_mtime_ns, status.st_size, status.st_ino) if stat.S_IFMT(status.st_mode) == kind else None
