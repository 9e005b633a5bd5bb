"""The pool that executes stored runs, a bounded number at a time, for the server and for MCP.

A run is in the journal, under this process's hold, before it is queued. A worker is given only its id, so losing
the queue loses nothing: the next server adopts the runs. A parked run is neither held nor queued.
"""

import logging
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tejun.engine.events import Event, Listener
from tejun.engine.result import RunResult
from tejun.language import Workflow, WorkflowError
from tejun.runtimes.run import Run
from tejun.storage.firings import Firings
from tejun.storage.locks import Holder
from tejun.storage.store import Store

from .runner import TaskRunner

log = logging.getLogger(__name__)

RETRY_SECONDS = 30
KILL_SECONDS = 5


class QueueFull(Exception):
    """No more work is taken on just now."""


@dataclass(eq=False)
class Subscriber:
    """A caller that waits for a run. `on_end` gets the result, or the error that kept the run from executing."""

    on_event: Listener
    on_end: Callable[[RunResult | Exception], None]
    context: Context


class QueuedRun(NamedTuple):
    run_id: str
    workflow: str
    origin: str
    alone: bool = False
    """Whether it waits for other runs in its lane."""
    subscriber: Subscriber | None = None

    @property
    def lane(self) -> tuple[str, str]:
        return self.workflow, self.origin


class Admission:
    """The runs stored in one transaction. They are queued only if it commits."""

    def __init__(self, pool: "RunPool") -> None:
        self.jobs: list[QueuedRun] = []
        self._pool = pool

    def require_room(self, also_waiting: int = 0) -> None:
        waiting = self._pool.waiting + len(self.jobs) + also_waiting
        if waiting >= self._pool.max_queued:
            raise QueueFull(f"the queue is full, with {waiting:,} waiting; try again later")

    def start(
        self,
        runner: TaskRunner,
        inputs: Mapping[str, Any],
        origin: str,
        *,
        alone: bool = False,
        subscriber: Subscriber | None = None,
    ) -> str:
        self.require_room()
        run = runner.prepare(inputs, origin=origin, url=self._pool.url, holder=self._pool.holder)
        self.jobs.append(QueuedRun(run.id, self._pool.store.project.identity(run.workflow), origin, alone, subscriber))
        return run.id


class RunPool:
    """`tasks` are offered to every run. `url` is the address of a run's page, with `{id}` in place of its id."""

    def __init__(
        self, store: Store, tasks: Iterable[str], max_runs: int, max_queued: int, url: str | None = None
    ) -> None:
        self._tasks = tuple(tasks)
        self.max_queued = max_queued
        self.url = url
        self._max_runs = max_runs
        self.store = store
        self.firings = Firings(store.database)
        self._admitting = threading.Lock()  # SQLite's own wait for its lock is a slow and unfair poll.
        self._lock = threading.Condition()  # Notified whenever a worker is done with a run.
        self._queue: deque[QueuedRun] = deque()
        self._active: dict[QueuedRun, Run | None] = {}  # None while the worker loads it.
        self._stalled: dict[str, tuple[QueuedRun, float, str]] = {}
        self._lanes: Counter[tuple[str, str]] = Counter()
        self._stopping = False

    @cached_property
    def holder(self) -> Holder:
        return self.store.holder()

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def runner_of(self, run_id: str, *, pinned: bool = True, on_event: Listener | None = None) -> TaskRunner:
        return TaskRunner.of_run(run_id, self.store, pinned=pinned, verbose=False, on_event=on_event, tasks=self._tasks)

    @contextmanager
    def admitting(self) -> Iterator[Admission]:
        with self._admitting:
            if self._stopping:
                raise QueueFull("the server is stopping; try again later")
            admission = Admission(self)
            with self.store.transaction(durable=True):
                self.store.database.require_current()
                yield admission
            self.store.database.require_current()  # It may have gone meanwhile, and the caller is about to say yes.
            self.enqueue(admission.jobs)

    def enqueue(self, jobs: Iterable[QueuedRun]) -> None:
        with self._lock:
            for job in jobs:
                self._queue.append(job)
                self._lanes[job.lane] += 1
            self._fill()

    def cancel(self, run_id: str) -> None:
        """Cancel a run, if it is in this pool. A queued one keeps its place, and then runs only its `finally`."""
        with self._lock:
            held = [self._active.get(job) for job in (*self._active, *self._queue) if job.run_id == run_id]
            if None in held:
                self.store.request_cancel(run_id)
        for run in filter(None, held):
            run.cancel()

    def cancel_now(self, run_id: str) -> None:
        """Like `cancel`, but a queued run goes at once, even past the limit."""
        self.cancel(run_id)
        with self._lock:
            job = next((job for job in self._queue if job.run_id == run_id), None)
            if job and not self._stopping and job not in self._active:
                self._spawn(self._take(job))

    def is_going(self, workflow: str, origin: str) -> bool:
        return self._lanes[workflow, origin] > 0

    def is_going_anywhere(self, workflow: Workflow, origin: str) -> bool:
        """Whether this or another live process on the journal has a run of the trigger."""
        if self.is_going(self.store.project.identity(workflow), origin):
            return True
        return any(run.origin == origin for run in self.store.runs(sys.maxsize, status="running", file=workflow))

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

    def cancel_all(self) -> None:
        """Cancel every run, and wait for their `finally` steps."""
        with self._admitting, self._lock:
            self.max_queued = 0
            for job in self._queue:
                self.store.request_cancel(job.run_id)
            active = list(self._active)
        for job in active:
            self.cancel(job.run_id)
        self._wait_until_idle(None)

    def stop(self, grace_seconds: float) -> int:
        """Give running steps the grace period, and leave the rest for the next start. Returns how many are left."""
        with self._admitting, self._lock:
            self._stopping = True
            runs = list(filter(None, self._active.values()))
        for run in runs:
            run.suspend()
        self._wait_until_idle(grace_seconds)
        for run in runs:
            run.suspend(stop_attempts=True)  # Or a command could outlive us, and overlap its own repeat.
        self._wait_until_idle(KILL_SECONDS)
        return self._lanes.total()

    def _wait_until_idle(self, seconds: float | None) -> None:
        with self._lock:
            self._lock.wait_for(lambda: not self._active, seconds)

    def _fill(self) -> None:
        while job := self._take_next():
            self._spawn(job)

    def _take_next(self) -> QueuedRun | None:
        if self._stopping or len(self._active) >= self._max_runs:
            return None
        busy = {job.lane for job in self._active}
        free = (job for job in self._queue if not (job in self._active or (job.alone and job.lane in busy)))
        return next(map(self._take, free), None)

    def _take(self, job: QueuedRun) -> QueuedRun:
        self._queue.remove(job)
        self._active[job] = None
        return job

    def _spawn(self, job: QueuedRun) -> None:
        threading.Thread(target=self._work, args=[job], name="tejun-run", daemon=True).start()

    def _work(self, job: QueuedRun | None) -> None:
        """Go on for as long as jobs wait, because each new thread opens its own connection to the journal."""
        while job:
            outcome = self._execute(job)
            if job.subscriber:
                job.subscriber.on_end(outcome)
            with self._lock:
                del self._active[job]
                if isinstance(outcome, Exception):
                    self._stalled[job.run_id] = job, time.monotonic() + RETRY_SECONDS, _reason(outcome)
                elif outcome.status != "interrupted":
                    self._lanes[job.lane] -= 1
                job = self._take_next()
                self._fill()
                self._lock.notify_all()

    def _execute(self, job: QueuedRun) -> RunResult | Exception:
        """Returns the result, or the error that kept the run from ending or parking."""
        run_id, subscriber = job.run_id, job.subscriber
        on_event, context = (subscriber.on_event, subscriber.context) if subscriber else (_log_warning, Context())
        try:
            runner = self.runner_of(run_id, on_event=on_event)
            run = runner.prepare_resume(run_id, unattended=True, holder=self.holder)
            with self._lock:
                self._active[job] = run
                if self._stopping:
                    run.suspend()
            result = context.run(run.execute, threaded=True)
        except Exception as error:  # Such as a full disk, or a file of tasks in the middle of an edit.
            is_expected = isinstance(error, WorkflowError)
            log.error("run %s cannot go on yet: %s", run_id, _reason(error), exc_info=not is_expected)
            return error
        cause = f": {result.error}" if result.error else ""
        log.info("run %s of %s %s%s", run_id, run.workflow.name, result.status, cause)
        return result


def _log_warning(event: Event) -> None:
    if event.kind == "warning":
        log.warning("run %s: %s", event.run_id, event.data["message"])


def _reason(error: Exception) -> str:
    return str(error) or type(error).__name__
