"""The local scheduler on Temporal's clock, so that branches, timeouts and cancellation mean just the same."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from temporalio import workflow

from tejun.engine.runtime import T, Work
from tejun.runtimes.shared.scheduler import Callback, Fiber, Scheduler

_LONGEST_TIMER_SECONDS = 100 * 365 * 86400
_MAX_VISITS_AT_ONCE = 2500
"""Temporal waits only so long for a workflow to wait, and a loop of skipped steps never waits."""


class DurableScheduler(Scheduler):
    """Fibers never await the SDK's futures themselves; they wait for them with `finished`.

    A workflow evicted from a worker's memory leaves its fibers to the garbage collector, which unwinds them
    on any thread, perhaps inside another workflow. So nothing that they do on the way out touches the SDK.
    """

    def __init__(self) -> None:
        super().__init__()
        self.visits = 0
        """To steps, since the workflow last waited."""
        self._time = workflow.time()
        self._is_driven = False

    def clock(self) -> float:
        return self._time

    def now(self) -> float:
        return self._time

    async def drive(self, work: Work[T]) -> T:
        """Run `work` to its end. Temporal's request to cancel the workflow cancels it."""
        turns = asyncio.create_task(self._take_turns(work))
        while not turns.done():
            try:
                await asyncio.shield(turns)
            except asyncio.CancelledError:
                self.post(lambda: self.cancel(self.root))
        return turns.result()

    async def finished(self, future: "asyncio.Future[Any]", *, cancellable: bool = False) -> bool:
        """Wait for `future`. If `cancellable`, cancelling the scope cancels it too, and the answer is False."""
        fiber = self.current
        future.add_done_callback(lambda _: self.post(lambda: self.wake(fiber)))
        await self.until(lambda: future.done() or (cancellable and fiber.scope.cancelled))
        if future.done():
            return True
        future.cancel()
        await self.until(future.done)
        return False

    @contextmanager
    def alarm(self, seconds: float, callback: Callback) -> Iterator[None]:
        is_wanted = True
        timer = asyncio.get_running_loop().call_later(
            min(max(seconds, 0.001), _LONGEST_TIMER_SECONDS), self.post, lambda: is_wanted and callback()
        )
        try:
            yield
        finally:
            is_wanted = False
            if self._is_driven:
                timer.cancel()

    async def _take_turns(self, work: Work[T]) -> T:
        ended: list[Fiber] = []
        self.spawn(work, self.root, ended.append)
        self._is_driven = True
        try:
            while not ended:
                if self.visits > _MAX_VISITS_AT_ONCE:
                    await workflow.sleep(0.001)
                    self._time, self.visits = workflow.time(), 0
                elif not self._advance():
                    await workflow.wait_condition(lambda: not self._inbox.empty())
                    self._time, self.visits = workflow.time(), 0
        finally:
            self._is_driven = False
        return ended[0].outcome()  # type: ignore[no-any-return]
