"""All of the server but HTTP: what it does by itself as time passes, and what people can do to runs."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

from tejun.control.pool import Dispatcher, QueuedRun, QueueFull
from tejun.control.runner import TaskRunner
from tejun.control.workflow_folder import WorkflowFolder
from tejun.language import WorkflowError
from tejun.language.triggers import TRIGGERS
from tejun.runtimes.journaled.resume import RunStateError
from tejun.runtimes.run import Run
from tejun.storage.store import RunInfo, Store
from tejun.tasks.approval import Answer
from tejun.triggers.host import TriggerHost

from .settings import Settings

log = logging.getLogger(__name__)

RETRY_SECONDS = 30


class Service:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.library = WorkflowFolder(settings.directory, store, settings.tasks)
        self.dispatcher = Dispatcher(store, settings)
        self.triggers = TriggerHost(self.library, self.dispatcher, store)
        self._overdue_retries: dict[str, float] = {}

    def begin(self) -> None:
        """Load the workflows, and queue the runs that an earlier server left unfinished."""
        self.library.refresh()
        self.triggers.reload()
        self.triggers.tick(time.time())
        if adopted := self.store.adopt(self.dispatcher.holder, self._is_own):
            log.info("resuming interrupted runs: %s", f"{len(adopted):,}")
        self.dispatcher.enqueue(
            QueuedRun(run.id, run.file, run.origin, self.triggers.runs_alone(run.file, run.origin)) for run in adopted
        )

    def tick(self, now: float) -> None:
        """Do what is due at the Unix time `now`."""
        edited = self.library.refresh()
        if edited:
            self.triggers.reload()
        self.triggers.tick(now)
        self.dispatcher.retry_stalled(at_once=edited)
        self._enforce_deadlines()

    def start(self, runner: TaskRunner, inputs: Mapping[str, Any]) -> str:
        with self.dispatcher.admitting() as admission:
            return admission.start(runner, inputs, "api")

    def answer(self, run_id: str, answer: Answer, step: str | None) -> None:
        holder = self.dispatcher.holder
        self._take_over(run_id, lambda runner: runner.prepare_answer(run_id, answer, step, holder=holder))

    def resume(self, run_id: str, from_step: str | None = None) -> None:
        holder = self.dispatcher.holder
        # Like `tejun resume`, it takes up the edit that is meant to mend the run.
        pinned = self.library.at(self.store.info(run_id).file) is None
        self._take_over(run_id, lambda runner: runner.prepare_resume(run_id, from_step, holder=holder), pinned=pinned)

    def cancel(self, run_id: str) -> None:
        def hold(runner: TaskRunner) -> Run:
            run = runner.prepare_cancel(run_id, holder=self.dispatcher.holder)
            self.store.request_cancel(run_id)  # This outlasts `run`, and a restart.
            return run

        if self.store.info(run_id).status == "running":
            self.store.request_cancel(run_id)
            self.dispatcher.hurry(run_id)
            if self.store.info(run_id).status != "waiting":  # It may have parked before it noticed.
                return
        self._take_over(run_id, hold)
        self.dispatcher.hurry(run_id)

    def _take_over(
        self, run_id: str, prepare: Callable[[TaskRunner], Run], *, pinned: bool = True, only_if: str = ""
    ) -> None:
        """Record a change to a stored run, and queue it. Work already accepted does not need room in the queue."""
        runner = TaskRunner.of_run(run_id, self.store, pinned=pinned, verbose=False, tasks=self.settings.tasks)
        with self.dispatcher.admitting() as admission:
            run = self.store.info(run_id)
            if run.status == "running":  # The journal would let this server take a run that it holds already.
                raise RunStateError(f"run {run_id} is running; wait for it, or cancel it")
            if only_if in ("", run.status):
                prepare(runner)
                admission.jobs.append(QueuedRun(run.id, run.file, run.origin))

    def _enforce_deadlines(self) -> None:
        holder, now = self.dispatcher.holder, time.monotonic()
        self._overdue_retries = {run_id: due for run_id, due in self._overdue_retries.items() if due > now}
        for run in self.store.overdue():
            if run.id in self._overdue_retries or not self.library.contains(run.file):
                continue

            def hold(runner: TaskRunner, run_id: str = run.id) -> Run:
                return runner.prepare_resume(run_id, holder=holder)

            try:
                self._take_over(run.id, hold, only_if="waiting")
            except (RunStateError, QueueFull):
                continue  # Somebody has just answered it, or the server is stopping.
            except WorkflowError as error:
                self._overdue_retries[run.id] = now + RETRY_SECONDS
                log.error("run %s is past its deadline, but cannot go on: %s", run.id, error)

    def _is_own(self, run: RunInfo) -> bool:
        """A run from the command line is its user's to resume, and one of another folder is another server's."""
        return run.origin.partition(":")[0] in ("api", *TRIGGERS) and self.library.contains(run.file)
