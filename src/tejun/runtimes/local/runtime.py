"""The `Runtime` for one process."""

from collections.abc import Callable
from typing import Any

from tejun.engine.events import Event, Listener
from tejun.engine.failure import Cancelled, Failure, Waiting
from tejun.engine.runtime import Call, Expired, Outcome, T, Work
from tejun.runtimes.calling import with_secrets
from tejun.tasks.secrets import Secrets

from .scheduler import CancelScope, Fiber, Scheduler

Attempt = Callable[[Call], Work[Outcome]]

_CANNOT_PARK = Failure(
    "an approval needs a terminal to ask on, or a journal to wait in: pass store=True, or drop --no-store",
    "PermanentError",
)


class LocalRuntime:
    def __init__(self, run_id: str, scheduler: Scheduler, attempt: Attempt, secrets: Secrets, emit: Listener) -> None:
        self.run_id = run_id
        self.scheduler = scheduler
        self.attempt = attempt
        self.secrets = secrets
        self.emit = emit
        self.now = scheduler.now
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
        self.emit(Event("attempt_started", self.run_id, self.now(), call.step, call.path, "", call.attempt))

    async def sleep(self, seconds: float) -> None:
        scope = self.scheduler.current.scope
        if seconds > 0:
            await self.scheduler.until(lambda: scope.cancelled, seconds)
        await self.scheduler.settle()
        if scope.cancelled:
            raise Cancelled

    async def branches(self, next_branch: Callable[[], Work[bool] | None], limit: int) -> None:
        scheduler, parent = self.scheduler, self.scheduler.current
        scope = CancelScope(parent.scope, threaded=limit > 1)
        ended: list[Fiber] = []
        errors: list[BaseException] = []
        running = parked = 0

        def on_end(fiber: Fiber) -> None:
            ended.append(fiber)
            scheduler.wake(parent)

        while True:
            # A branch that waits for an approval keeps its place, or `max_concurrency: 1` would not be in order.
            while running + parked < limit and all(map(_is_orderly, errors)) and (work := next_branch()):
                scheduler.spawn(work, scope, on_end)
                running += 1
            if not running:
                break
            await scheduler.until(lambda: ended)
            for fiber in ended:
                running -= 1
                parked += isinstance(fiber.error, Waiting)
                if fiber.error and not any(type(error) is type(fiber.error) for error in errors):
                    errors.append(fiber.error)
                if fiber.result or (fiber.error and not _is_orderly(fiber.error)):
                    scheduler.cancel(scope)
            ended.clear()
        for error in sorted(errors, key=lambda error: (_is_orderly(error), isinstance(error, Waiting))):
            if not (_is_orderly(error) and scope.cancel_called):
                raise Cancelled if _is_orderly(error) and scope.cancelled else error

    async def bound(self, seconds: float, path: str, work: Work[T]) -> T:
        outer = self.scheduler.current.scope
        scope = CancelScope(outer, timed=True)
        try:
            with (
                self.scheduler.inside(scope),
                self.scheduler.alarm(seconds, lambda: self.scheduler.cancel(scope)),
            ):
                return await work
        except Cancelled:
            if outer.cancelled:
                raise
            raise Expired from None

    async def shield(self, work: Work[T]) -> T:
        with self.scheduler.inside(CancelScope(threaded=self.scheduler.current.scope.threaded)):
            return await work

    def unseal(self, value: Any) -> Any:
        return with_secrets(value, self.secrets)


def _is_orderly(error: BaseException) -> bool:
    return isinstance(error, Cancelled | Waiting)
