"""Notices edits to the Python that a project's tasks have imported. Installed packages are taken not to change."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source

_INSTALLED = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}

Stamp = tuple[int, int, int]


class OwnModules:
    """It leaves alone the modules whose names start with `ignoring`."""

    def __init__(self, ignoring: str | tuple[()] = ()) -> None:
        self._ignoring = ignoring
        self._names: set[str] = set()
        self._stamps: dict[str, Stamp | None] = {}

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keep track of the modules that are imported inside."""
        before, began = set(sys.modules), time.time_ns()
        try:
            yield
        finally:
            for name in (name for name in set(sys.modules) - before if not name.startswith(self._ignoring)):
                file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
                if isinstance(file, str) and _is_own(file) and (stamp := _stamp_of(file)):
                    self._names.add(name)
                    # A file that changed meanwhile may have been read before that.
                    self._stamps[file] = None if began <= stamp[0] <= time.time_ns() else stamp

    def edited(self) -> list[str]:
        """The files that have changed. It removes their bytecode, as Python misses a quick edit."""
        files = [file for file, stamp in list(self._stamps.items()) if stamp is None or _stamp_of(file) != stamp]
        for file in files:
            with suppress(OSError):
                os.remove(cache_from_source(file))
        return files

    def forget(self) -> None:
        """Have them all imported anew, since each may hold names from the others."""
        for name in list(self._names):
            sys.modules.pop(name, None)
        self._names, self._stamps = set(), {}


def _is_own(file: str) -> bool:
    return file.endswith(".py") and not file.startswith(_INSTALLED) and _PACKAGE_FOLDERS.isdisjoint(file.split(os.sep))


def _stamp_of(file: str) -> Stamp | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
