"""Executes the workflows that are called as tools, each on a thread of its own."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any

from tejun.control.runner import TaskRunner
from tejun.engine.events import Event
from tejun.engine.result import RunResult
from tejun.language import Workflow, WorkflowError
from tejun.runtimes.run import Run
from tejun.storage.store import Store

MOST_AT_ONCE = 8

Report = Callable[[float, None, str], Awaitable[None]]


class Runs:
    def __init__(self, store: Store, tasks: tuple[str, ...]) -> None:
        self._store = store
        self._tasks = tasks
        self._turns = asyncio.Semaphore(MOST_AT_ONCE)
        self._under_way: dict[Run, threading.Thread] = {}
        self._stopping = False
        self._starting = threading.Lock()

    async def execute(self, workflow: Workflow, inputs: dict[str, Any], report: Report) -> RunResult:
        """Run the workflow, and report each step as it starts. Cancelling this cancels the run."""
        loop, news = asyncio.get_running_loop(), asyncio.Queue[str | RunResult | Exception]()

        def post(item: str | RunResult | Exception) -> None:
            with suppress(RuntimeError):  # The loop has closed, and the run is only cleaning up.
                loop.call_soon_threadsafe(news.put_nowait, item)

        def on_event(event: Event) -> None:
            if event.kind == "step_started" and "[" not in event.path:
                post(event.step)
            elif event.kind == "progress" and news.empty():
                post(f"{event.step}: {event.data['done']} of {event.data['total']}")

        def work() -> None:
            try:
                post(run.execute(threaded=True))
            except Exception as error:
                post(error)
            finally:
                del self._under_way[run]

        async with self._turns:
            runner = TaskRunner(workflow, store=self._store, verbose=False, on_event=on_event, tasks=self._tasks)
            with self._starting:
                if self._stopping:
                    raise WorkflowError("the server is stopping")
                run = runner.prepare(inputs, origin="mcp")
                # The context carries the client's trace, if it sent one.
                self._under_way[run] = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
                self._under_way[run].start()
            try:
                reports = count(1)
                while isinstance(item := await news.get(), str):
                    await report(next(reports), None, item)
            except BaseException:
                run.cancel()
                raise
        if isinstance(item, Exception):
            raise item
        return item

    def cancel_all(self) -> None:
        """Cancel the runs under way, and wait for their `finally` steps."""
        with self._starting:
            self._stopping, under_way = True, self._under_way.copy()
        for run in under_way:
            run.cancel()
        for thread in under_way.values():
            thread.join()
