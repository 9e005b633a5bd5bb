"""Lets async code await a run, which blocks the thread that it is on."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future

from tejun.engine.runtime import T


async def in_thread(work: Callable[[], T], cancel: Callable[[], object]) -> T:
    """Await `work`. If this is cancelled, call `cancel` and wait until the work has ended."""
    ended = _start(work)
    try:
        return await asyncio.shield(ended)
    except asyncio.CancelledError:
        await _start(cancel)
        await asyncio.wait([ended])
        raise


def _start(work: Callable[[], T]) -> asyncio.Future[T]:
    outcome = Future[T]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    # Not the loop's executor: long runs would use up the threads that their own tasks may need.
    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return asyncio.wrap_future(outcome)
