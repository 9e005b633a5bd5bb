"""The Python that a server imports itself, to check workflows and their inputs. No task is called here.

Each source of tasks is first imported by a process that can be spared, so one that crashes or hangs is only a broken
file. When a module that a source has imported is edited, all are imported anew.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tejun.control.workers.recovery import how_it_ended
from tejun.runtimes.shared.watchdog import Watchdog
from tejun.tasks import sources
from tejun.tasks.own_modules import OwnModules

from .watch import stamp_of

PATIENCE_SECONDS = 10
"""How long anyone waits for a trial. A slower one goes on, and its file counts as broken until it has passed."""

_RAISED = 78
_TRIAL = f"""
import os, sys
source, directory, *sys.path = sys.argv[1:]
del sys.argv[1:]
from tejun.tasks.sources import import_tasks
try:
    import_tasks(source, directory)
except BaseException:
    os._exit({_RAISED})
os._exit(0)
"""


class _Trial:
    def __init__(self, source: str, directory: str, stamp: object) -> None:
        self.stamp = stamp
        self.is_late = False
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self.ended = threading.Event()
        watchdog, nothing = Watchdog(), subprocess.DEVNULL
        command = [sys.executable, "-P", "-c", _TRIAL, source, directory, *sys.path]
        self.process = subprocess.Popen(
            command, stdin=nothing, stdout=nothing, stderr=nothing, env=os.environ, start_new_session=True
        )
        watchdog.watch(self.process.pid)
        threading.Thread(target=self._follow, args=[watchdog], name="tejun-trial", daemon=True).start()

    def require_survival(self) -> None:
        """An exception is left for the real import to raise and explain."""
        if not self.ended.wait(self._deadline - time.monotonic()):
            self.is_late = True
            raise ImportError(f"it is still being imported after {PATIENCE_SECONDS} s; move slow work into a task")
        if self.process.returncode not in (0, _RAISED):
            raise ImportError(f"the process that imported it {how_it_ended(self.process.returncode)}")

    def abandon(self) -> None:
        """Kill it, once nobody can be waiting for it."""
        if not self.ended.is_set():
            killer = threading.Timer(self._deadline - time.monotonic(), self.process.kill)
            killer.daemon = True
            killer.start()

    def _follow(self, watchdog: Watchdog) -> None:
        with closing(watchdog):
            self.process.wait()
        self.ended.set()


class ServedPython:
    """Making one takes charge of this process's imports of tasks."""

    def __init__(self) -> None:
        self._modules = OwnModules(ignoring=sources.FILE_MODULE_PREFIX)
        self._trials: dict[str, _Trial] = {}
        self._lock = threading.Lock()
        sources.around_import = self._importing

    def poll(self, edited: set[str]) -> set[str]:
        """Given the files that were just `edited`, returns the others for whose sake tasks must be looked up again."""
        if changed := set(self._modules.edited()):
            sources.forget_imports(self._modules.forget)
        has_edits = any(path.lower().endswith(".py") for path in edited)
        with self._lock:
            for path, trial in list(self._trials.items()):
                if changed or (has_edits and trial.process.returncode != 0):
                    self._drop(path)
                elif trial.is_late and trial.ended.is_set():
                    trial.is_late = False
                    changed.add(path if path.lower().endswith(".py") else f"{path}.py")
        return changed

    @contextmanager
    def _importing(self, source: str, directory: str) -> Iterator[None]:
        path = os.path.abspath(os.path.join(directory, source))
        with self._lock:
            stamp = stamp_of(path)
            if path not in self._trials or self._trials[path].stamp != stamp:
                self._drop(path)
                self._trials[path] = _Trial(source, directory, stamp)
            trial = self._trials[path]
        trial.require_survival()
        with self._modules.noting():
            yield

    def _drop(self, path: str) -> None:
        if trial := self._trials.pop(path, None):
            trial.abandon()
