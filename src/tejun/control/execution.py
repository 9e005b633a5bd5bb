"""One run on its thread, and how to halt it so that it can be resumed."""

import threading

from tejun.engine.events import Event
from tejun.runtimes.run import Run


class Execution:
    """Halting blocks the run's thread for good, inside its listener, just before the process exits.

    To the journal that is a crash at a well-chosen moment: no cancellation is recorded and no `finally` runs.
    """

    def __init__(self) -> None:
        self.run: Run | None = None
        self.at_rest = threading.Event()
        """Set once the run has ended, parked or halted."""
        self._in_flight: dict[str, str] = {}
        self._halt_at = ""

    def halt_between_steps(self) -> None:
        """Start no attempt once those under way have ended. A run with none left to start ends as usual."""
        self._halt_at = "attempt_started"

    def halt_now(self) -> None:
        """Stop the attempts under way, so that no command outlives the server and overlaps its own repeat."""
        self._halt_at = "step_finished"
        self.cancel()

    def cancel(self) -> None:
        if self.run and not self.at_rest.is_set():
            self.run.cancel()

    def on_event(self, event: Event) -> None:
        if event.kind == "attempt_finished":
            self._in_flight.pop(event.path, None)
        elif event.kind == "step_finished":  # An attempt that is cancelled or parks has no event of its own.
            self._in_flight = {path: step for path, step in self._in_flight.items() if step != event.step}
        if self._halt_at and event.kind in (self._halt_at, "attempt_started") and not self._in_flight:
            if self.run and self._halt_at == "attempt_started":
                self.run.checkpoint()  # The last attempt's end was to share a commit with this one's start.
            self.at_rest.set()
            threading.Event().wait()
        if event.kind == "attempt_started":
            self._in_flight[event.path] = event.step
