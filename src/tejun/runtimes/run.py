"""One run in this process, from its start to its result."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from tejun.engine.events import Event, Listener
from tejun.engine.interpreter import Interpreter
from tejun.engine.plan import Plan
from tejun.engine.result import RunResult
from tejun.engine.tracker import Tracker
from tejun.tasks.approval import Ask
from tejun.tasks.budget import Ledger
from tejun.tasks.catalog import Catalog
from tejun.tasks.secrets import Secrets

from .local.attempts import Attempts
from .local.runtime import Attempt, LocalRuntime
from .local.scheduler import CancelScope, Scheduler
from .local.workers import Workers

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from tejun.storage.journal import Journal


class Run:
    """A run that is ready to `execute`, once. Get one from `TaskRunner.prepare`. Its `id` is known at once."""

    def __init__(
        self,
        plan: Plan,
        catalog: Catalog,
        secrets: Secrets,
        listeners: Sequence[Listener] = (),
        *,
        ask: Ask | None = None,
        journal: "Journal | None" = None,
        ledger: Ledger | None = None,
        scheduler: Scheduler | None = None,
        wrap: Callable[[Attempt], Attempt] = lambda attempt: attempt,
    ) -> None:
        self.id = plan.facts.id
        self.workflow = plan.workflow
        self.directory = plan.directory
        """Where the run first started, which its data paths are relative to."""
        self.signal: int | None = None
        """The signal that cancelled the run, under `handling_signals`."""
        self._plan = plan
        self._catalog = catalog
        self._secrets = secrets
        self._tracker = Tracker(secrets.mask)
        self._listeners: list[Listener] = [self._tracker, *listeners]
        self._ask = ask
        self._journal = journal
        self._ledger = ledger or Ledger()
        self._scheduler = scheduler or Scheduler()
        self._wrap = wrap
        self._scope = CancelScope()
        self._attempts: Attempts | None = None
        self._handles_signals = self._interrupted = False

    def execute(self, *, threaded: bool = False, loop: "AbstractEventLoop | None" = None) -> RunResult:
        """Run until the workflow ends or parks. A `KeyboardInterrupt` cancels it, and is raised afterwards.

        With `threaded`, no task runs on this thread, so `cancel` never waits for one. Async tasks run on
        `loop`, which must be running on another thread, or else on a loop of the run's own.
        """
        plan, journal, started = self._plan, self._journal, time.monotonic()
        self._scope.threaded = threaded
        self._scheduler.on_interrupt = self._on_interrupt
        recording = journal.recording(self._tracker, self._cancel_by_request) if journal else nullcontext()
        with closing(Workers(loop)) as workers, recording:
            runtime = self._runtime(workers)
            resumed = bool(journal and journal.resumed)
            self._emit(Event("run_started", self.id, time.time(), data={"workflow": plan.workflow, "resumed": resumed}))
            for message in journal.warnings if journal else ():
                self._emit(Event("warning", self.id, time.time(), data={"message": message}))
            ending = self._scheduler.run(Interpreter(runtime, plan.facts).run(plan.workflow, plan.inputs), self._scope)
            result = self._tracker.result(self.id, plan.inputs, ending, time.monotonic() - started)
            if journal:
                journal.end_run(result)
        finished = Event("run_finished", self.id, time.time(), status=result.status, failure=result.error)
        self._emit(finished._replace(data={"result": result}))
        if self._interrupted and not self._handles_signals:
            raise KeyboardInterrupt
        return result

    def cancel(self) -> None:
        """Stop what is running, run `finally`, and end as `cancelled`. Any thread may call it."""
        if inline := self._request_cancel():
            inline.cancel()

    def checkpoint(self) -> None:
        """Write all that has happened to the journal now. For a listener that is about to block, or to exit."""
        if self._journal:
            self._journal.commit(durable=True, whole=True)

    @contextmanager
    def handling_signals(self) -> Iterator[None]:
        """On the main thread: let SIGINT, SIGTERM and SIGHUP cancel the run, and a second one end the process."""
        import signal

        def handle(number: int, _frame: object) -> None:
            if self.signal and number not in (signal.SIGINT, signal.SIGTERM):
                return  # A closing terminal may hang up twice.
            if self.signal:
                self._abort(128 + number)
            self.signal = number
            if self._request_cancel():
                raise KeyboardInterrupt  # Into the task that has this thread, which may be blocked in anything.

        numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # Not under nohup.
            numbers.append(signal.SIGHUP)
        previous = {number: signal.signal(number, handle) for number in numbers}
        self._handles_signals = True
        try:
            yield
        finally:
            self._handles_signals = False
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _runtime(self, workers: Workers) -> LocalRuntime:
        scheduler, secrets, emit = self._scheduler, self._secrets, self._emit
        self._attempts = Attempts(
            self.id,
            self._plan.directory,
            self._catalog,
            secrets,
            scheduler,
            workers,
            emit,
            self._ledger,
            self._ask,
        )
        parts = self.id, scheduler, self._wrap(self._attempts), secrets, emit
        if self._journal is None:
            return LocalRuntime(*parts)
        from .journaled.runtime import JournaledRuntime

        self._listeners.insert(1, self._journal.note)
        scheduler.on_idle = self._journal.commit
        return JournaledRuntime(*parts, self._journal, self._catalog, self._ledger, self.directory)

    def _emit(self, event: Event) -> None:
        if event.failure and self._secrets:
            event = event._replace(
                failure=event.failure._replace(message=self._secrets.mask_text(event.failure.message))
            )
        for listener in self._listeners:
            listener(event)

    def _request_cancel(self) -> Any:
        """Safe in a signal handler. Returns the context of a task that keeps the scheduler from noticing."""
        self._scope.cancel_called = True
        self._scheduler.post(lambda: self._scheduler.cancel(self._scope))
        inline = self._attempts and self._attempts.inline
        return inline[0] if inline and inline[1].cancelled else None

    def _abort(self, exit_code: int) -> None:
        """Leave at once, but first let the tasks under way signal their children."""
        contexts = list(self._attempts.under_way if self._attempts else ())
        stoppers = [threading.Thread(target=ctx.cancel, daemon=True) for ctx in contexts]
        for stopper in stoppers:
            stopper.start()
        deadline = time.monotonic() + 0.2
        for stopper in stoppers:
            stopper.join(max(deadline - time.monotonic(), 0))
        os._exit(exit_code)

    def _cancel_by_request(self) -> None:
        import signal

        main = threading.main_thread().ident
        if self._handles_signals and not self.signal and main and hasattr(signal, "pthread_kill"):
            signal.pthread_kill(main, signal.SIGTERM)
        else:
            self.cancel()

    def _on_interrupt(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True
        self._request_cancel()
