"""Executes stored runs, a bounded number at a time.

A run is in the journal, under this server's hold, before it is queued. The queue has only ids, so losing it
loses nothing: the next server adopts the runs. A parked run is neither held nor queued.
"""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from tejun.language import WorkflowError
from tejun.server.settings import Settings
from tejun.storage.store import Store

from .execution import Execution
from .runner import TaskRunner

log = logging.getLogger(__name__)

RETRY_SECONDS = 30
KILL_SECONDS = 5
CANCEL_SECONDS = 1


class QueueFull(Exception):
    """No more work is taken on just now."""


class QueuedRun(NamedTuple):
    run_id: str
    file: str
    origin: str
    alone: bool = False
    """Whether it waits for other runs with its file and origin."""

    @property
    def lane(self) -> tuple[str, str]:
        return self.file, self.origin


class Admission:
    """The runs stored in one transaction. They are queued only if it commits."""

    def __init__(self, dispatcher: "Dispatcher", url: str) -> None:
        self.jobs: list[QueuedRun] = []
        self._dispatcher = dispatcher
        self._url = url

    def require_room(self, also_waiting: int = 0) -> None:
        waiting = self._dispatcher.waiting + len(self.jobs) + also_waiting
        if waiting >= self._dispatcher.settings.max_queued:
            raise QueueFull(f"the queue is full, with {waiting:,} waiting; try again later")

    def start(self, runner: TaskRunner, inputs: Mapping[str, Any], origin: str, *, alone: bool = False) -> str:
        self.require_room()
        run = runner.prepare(inputs, origin=origin, url=self._url, holder=self._dispatcher.holder)
        self.jobs.append(QueuedRun(run.id, runner.definition.path, origin, alone))
        return run.id


class Dispatcher:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.settings = settings
        self.holder = store.holder()
        self._store = store
        self._admitting = threading.Lock()  # SQLite's own wait for its lock is a slow and unfair poll.
        self._lock = threading.Lock()
        self._queue: deque[QueuedRun] = deque()
        self._active: dict[QueuedRun, Execution] = {}
        self._stalled: dict[str, tuple[QueuedRun, float, str]] = {}
        self._lanes: Counter[tuple[str, str]] = Counter()
        self._stopping = False

    @property
    def waiting(self) -> int:
        return len(self._queue)

    @contextmanager
    def admitting(self) -> Iterator[Admission]:
        with self._admitting:
            if self._stopping:
                raise QueueFull("the server is stopping; try again later")
            admission = Admission(self, f"{self.settings.url}/runs/{{id}}")
            with self._store.database.transaction(durable=True):
                yield admission
            self.enqueue(admission.jobs)

    def enqueue(self, jobs: Iterable[QueuedRun]) -> None:
        with self._lock:
            for job in jobs:
                self._queue.append(job)
                self._lanes[job.lane] += 1
            self._fill()

    def hurry(self, run_id: str) -> None:
        """Act now on a stored request to cancel, which a run would notice only after starting further steps.

        A queued run goes at once, even past the limit, as it has only `finally` left.
        """
        with self._lock:
            execution = next((each for job, each in self._active.items() if job.run_id == run_id), None)
            job = next((job for job in self._queue if job.run_id == run_id), None)
            if job and not self._stopping and job not in self._active:
                self._spawn(self._take(job))
        if execution:
            execution.cancel()
            _wait([execution], CANCEL_SECONDS)

    def is_going(self, file: str, origin: str) -> bool:
        return self._lanes[file, origin] > 0

    def queued(self) -> set[str]:
        with self._lock:
            return {job.run_id for job in self._queue} | set(self._stalled)

    def obstacle(self, run_id: str) -> str:
        """Why a queued run could not be executed when its turn came, if so."""
        stalled = self._stalled.get(run_id)
        return stalled[2] if stalled else ""

    def retry_stalled(self, *, at_once: bool = False) -> None:
        with self._lock:
            for job, due, _ in list(self._stalled.values()):
                if at_once or due <= time.monotonic():
                    del self._stalled[job.run_id]
                    self._queue.append(job)
            self._fill()

    def stop(self) -> int:
        """Give running steps the grace period, and leave the rest for the next start. Returns how many are left."""
        with self._admitting, self._lock:
            self._stopping = True
            executions = list(self._active.values())
        for execution in executions:
            execution.halt_between_steps()
        _wait(executions, self.settings.grace_seconds)
        for execution in executions:
            execution.halt_now()
        _wait(executions, KILL_SECONDS)
        return self._lanes.total()

    def _fill(self) -> None:
        while job := self._take_next():
            self._spawn(job)

    def _take_next(self) -> QueuedRun | None:
        if self._stopping or len(self._active) >= self.settings.max_runs:
            return None
        busy = {job.lane for job in self._active}
        free = (job for job in self._queue if not (job in self._active or (job.alone and job.lane in busy)))
        return next(map(self._take, free), None)

    def _take(self, job: QueuedRun) -> QueuedRun:
        self._queue.remove(job)
        self._active[job] = Execution()
        return job

    def _spawn(self, job: QueuedRun) -> None:
        threading.Thread(target=self._work, args=[job], name="tejun-run", daemon=True).start()

    def _work(self, job: QueuedRun | None) -> None:
        """Go on for as long as jobs wait, because each new thread opens its own connection to the journal."""
        while job:
            execution = self._active[job]
            problem = self._execute(job.run_id, execution)
            with self._lock:
                del self._active[job]
                if problem:
                    self._stalled[job.run_id] = job, time.monotonic() + RETRY_SECONDS, problem
                else:
                    self._lanes[job.lane] -= 1
                job = self._take_next()
                self._fill()
            execution.at_rest.set()

    def _execute(self, run_id: str, execution: Execution) -> str:
        """Returns what kept the run from ending or parking, if anything did."""
        try:
            options = {"verbose": False, "on_event": execution.on_event, "tasks": self.settings.tasks}
            runner = TaskRunner.of_run(run_id, self._store, pinned=True, **options)
            execution.run = runner.prepare_resume(run_id, holder=self.holder)
            result = execution.run.execute(threaded=True)
        except Exception as error:  # Such as a full disk, or a file of tasks in the middle of an edit.
            problem = str(error) or type(error).__name__
            log.error("run %s cannot go on yet: %s", run_id, problem, exc_info=not isinstance(error, WorkflowError))
            return problem
        reason = f": {result.error}" if result.error else ""
        log.info("run %s of %s %s%s", run_id, runner.definition.name, result.status, reason)
        return ""


def _wait(executions: Iterable[Execution], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for execution in executions:
        execution.at_rest.wait(max(deadline - time.monotonic(), 0))
