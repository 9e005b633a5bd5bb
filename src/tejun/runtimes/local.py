"""The `Runtime` that makes each attempt in this process, and keeps no record of it."""

from collections.abc import Callable

from tejun.engine.events import Listener
from tejun.engine.failure import Failure, Waiting
from tejun.engine.runtime import Call, Outcome, Work

from .shared.attempts import RunResources
from .shared.runtime import BaseRuntime

Attempt = Callable[[Call], Work[Outcome]]

_CANNOT_PARK = Failure(
    "an approval needs a terminal to ask on, or a journal to wait in: pass store=True, or drop --no-store",
    "PermanentError",
)


class LocalRuntime(BaseRuntime):
    def __init__(self, run: RunResources, attempt: Attempt, emit: Listener = lambda event: None) -> None:
        super().__init__(run.id, run.scheduler, run.secrets, emit)
        self.attempt = attempt
        self._last_start: dict[str, float] = {}
        self._queue_ends: dict[str, float] = {}

    async def call(self, call: Call) -> Outcome:
        await self.take_turn(call)
        try:
            return await self.attempt(call)
        except Waiting:
            return Outcome(call.attempt, failure=_CANNOT_PARK)

    async def take_turn(self, call: Call, *, paced: bool = True) -> None:
        """Wait until the attempt is due, and announce it."""
        await self.sleep(call.delay)
        if paced and (interval := call.definition.rate_limit):
            clock = self.scheduler.clock
            start = max(clock(), self._queue_ends.get(call.step, 0))
            self._queue_ends[call.step] = start + interval
            # After a stall several are due at once; they must still go one by one.
            while (wait := max(start, self._last_start.get(call.step, -interval) + interval) - clock()) > 0:
                await self.sleep(wait)
            self._last_start[call.step] = clock()
        self.announce("attempt_started", call)
