"""Where a task runs when it cannot have the scheduler's thread: a pool of threads, and an event loop.

All threads are daemons, because a task that ignores its timeout is left behind and must not keep the
process alive.
"""

import contextvars
import threading
from collections.abc import Awaitable, Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from tejun.tasks.context import Context

from .printing import AttemptOutput

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

CLEANUP_SECONDS = 2
"""How long a cancelled async task gets for its own `finally`."""


class Workers:
    """Threads and the loop start when first needed. Work sees the context variables of whoever made this."""

    def __init__(self, loop: "AbstractEventLoop | None" = None) -> None:
        self._variables = contextvars.copy_context()
        self._queue: SimpleQueue[Callable[[], Callable[[], None] | None] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads = 0
        self._loop = loop
        self._stop_loop: Callable[[], object] = lambda: None
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], Callable[[], None] | None]) -> None:
        """Run `work` on a thread. What it returns is called once that thread counts as free again."""
        self._queue.put(work)
        if not self._idle.acquire(blocking=False):
            self._threads += 1
            threading.Thread(target=self._serve, name="tejun-task", daemon=True).start()

    def await_(
        self, awaitable: Awaitable[Any], ctx: Context, done: Callable[[Any, BaseException | None], None]
    ) -> None:
        """Await it on the loop, cancelling it with `ctx`, and pass on its result or its error."""
        import asyncio

        ended = threading.Event()

        async def supervise() -> None:
            task, loop = asyncio.current_task(), asyncio.get_running_loop()
            assert task

            def cancel() -> None:
                loop.call_soon_threadsafe(task.cancel)
                if threading.get_ident() != loop_thread:
                    ended.wait(CLEANUP_SECONDS)

            loop_thread = threading.get_ident()
            remove = ctx.on_cancel(cancel)
            try:
                with AttemptOutput(ctx):
                    returned = await awaitable
                done(returned, None)
            except BaseException as error:  # SystemExit included, which would stop the host's loop.
                done(None, error)
            finally:
                remove()
                ended.set()

        self._variables.copy().run(asyncio.run_coroutine_threadsafe, supervise(), self._event_loop())

    def close(self) -> None:
        for _ in range(self._threads):
            self._queue.put(None)
        self._stop_loop()

    def _serve(self) -> None:
        while work := self._queue.get():
            afterwards = self._variables.copy().run(work)
            self._idle.release()
            if afterwards:
                afterwards()

    def _event_loop(self) -> "AbstractEventLoop":
        import asyncio

        with self._lock:
            if self._loop is None:
                loop, stopped = asyncio.new_event_loop(), asyncio.Event()

                def serve() -> None:
                    with asyncio.Runner(loop_factory=lambda: loop) as runner:
                        runner.run(stopped.wait())

                threading.Thread(target=serve, name="tejun-loop", daemon=True).start()
                self._loop, self._stop_loop = loop, lambda: loop.call_soon_threadsafe(stopped.set)
            return self._loop
