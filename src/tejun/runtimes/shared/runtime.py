"""All of a `Runtime` but `call`, so that branches, timeouts and cancellation mean the same everywhere."""

from collections.abc import Callable
from typing import Any

from tejun.engine.events import Event, EventKind, Listener
from tejun.engine.failure import Cancelled, Suspended, Waiting
from tejun.engine.runtime import Call, Expired, T, Work
from tejun.language import Workflow
from tejun.tasks.secrets import Secrets

from .calling import with_secrets
from .scheduler import CancelScope, Fiber, Scheduler


class BaseRuntime:
    def __init__(self, run_id: str, scheduler: Scheduler, secrets: Secrets, emit: Listener) -> None:
        self.run_id = run_id
        self.scheduler = scheduler
        self.secrets = secrets
        self.emit = emit
        self.now = scheduler.now

    def announce(self, kind: EventKind, call: Call, **data: Any) -> None:
        self.emit(Event(kind, self.run_id, self.now(), call.step, call.path, attempt=call.attempt, data=data))

    async def sleep(self, seconds: float) -> None:
        scheduler, scope = self.scheduler, self.scheduler.current.scope
        if seconds > 0:
            await scheduler.until(lambda: scope.cancelled or scheduler.suspended, seconds)
        await self.raise_if_cancelled()

    async def raise_if_cancelled(self) -> None:
        """Let all else that can run go first, as it may cancel this. Raises `Suspended` too."""
        await self.scheduler.settle()
        if self.scheduler.current.scope.cancelled:
            raise Cancelled
        if self.scheduler.suspended:
            raise Suspended

    async def branches(self, next_branch: Callable[[], Work[bool] | None], limit: int) -> None:
        group = _BranchGroup(self.scheduler, limit)
        while True:
            while group.has_room() and (work := next_branch()):
                group.start(work)
            if not group.running:
                break
            await group.collect_ended()
        group.raise_for_interruptions()

    async def bound(self, seconds: float, path: str, work: Work[T]) -> T:
        scheduler, outer = self.scheduler, self.scheduler.current.scope
        scope = CancelScope(outer, timed=True)
        try:
            with scheduler.inside(scope), scheduler.alarm(seconds, lambda: scheduler.cancel(scope)):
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

    def hold_inputs(self, workflow: Workflow, inputs: dict[str, Any]) -> None:
        """Nothing to do for a runtime whose secrets all have names."""


class _BranchGroup:
    """The branches of one block, in a scope of their own."""

    def __init__(self, scheduler: Scheduler, limit: int) -> None:
        self.running = 0
        self._scheduler = scheduler
        self._parent = scheduler.current
        self._scope = CancelScope(self._parent.scope, threaded=limit > 1)
        self._scope.holds_branches = True
        self._places = limit
        self._ended: list[Fiber] = []
        self._interruptions: dict[type, BaseException] = {}
        self._crash: BaseException | None = None

    def has_room(self) -> bool:
        return self.running < self._places and not self._crash

    def start(self, work: Work[bool]) -> None:
        self._scheduler.spawn(work, self._scope, self._on_end)
        self.running += 1

    async def collect_ended(self) -> None:
        await self._scheduler.until(lambda: self._ended)
        for fiber in self._ended:
            self.running -= 1
            if isinstance(fiber.error, (Waiting, Suspended)):
                self._places -= 1  # It keeps its place, or `max_concurrency: 1` would not be in order.
            if isinstance(fiber.error, (Cancelled, Waiting, Suspended)):
                self._interruptions.setdefault(type(fiber.error), fiber.error)
            elif fiber.error or fiber.result:
                self._crash = self._crash or fiber.error
                self._scheduler.cancel(self._scope)
        self._ended.clear()

    def raise_for_interruptions(self) -> None:
        if self._crash:
            raise self._crash
        if self._scope.cancel_called or not self._interruptions:
            return
        if self._scope.cancelled or Cancelled in self._interruptions:
            raise Cancelled
        raise self._interruptions.get(Suspended) or self._interruptions[Waiting]

    def _on_end(self, fiber: Fiber) -> None:
        self._ended.append(fiber)
        self._scheduler.wake(self._parent)
