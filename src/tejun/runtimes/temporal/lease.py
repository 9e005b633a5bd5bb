"""An activity's hold on its attempt, which it loses when its worker falls silent.

Temporal then hands the activity to another worker, whether or not the first had begun, and the first may only be
slow. So before it does what is not known to be safe, a worker leaves word that it has begun. The server takes that
only from the holder, and passes it to the next.
"""

import asyncio
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.common import RawValue
from temporalio.service import RPCError

from tejun.engine.runtime import T

from .connection import RPC_TIMEOUT, through_outages
from .wire import decompress, pack, unpack

HEARTBEAT_SECONDS = 1
"""Also how long a cancellation takes to arrive, as it comes in answer to a heartbeat."""


class Lease:
    """Make it inside an activity. Any thread may use the methods that return a future."""

    def __init__(self) -> None:
        info, client = activity.info(), activity.client()
        assert info.workflow_id
        self.is_handed_on = info.attempt > 1
        self.was_begun = self._has_begun = bool(info.heartbeat_details)
        """Whether an earlier holder had begun to do what is not known to be safe."""
        self._loop = asyncio.get_running_loop()
        self._activity = client.get_async_activity_handle(task_token=info.task_token)
        self._workflow = client.get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id)

    @contextmanager
    def renewed(self) -> Iterator[None]:
        async def beat() -> None:
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                activity.heartbeat(*(["begun"] if self._has_begun else []))

        beating = asyncio.create_task(beat())
        try:
            yield
        finally:
            beating.cancel()

    def begin(self) -> Future[bool]:
        """Leave word. False means that the lease is lost or the attempt cancelled, so that nothing may be done."""

        async def confirm() -> bool:
            self._has_begun = True
            with suppress(RPCError, AsyncActivityCancelledError):
                await through_outages(lambda: self._activity.heartbeat("begun", rpc_timeout=RPC_TIMEOUT))
                return True
            return False

        return self._submit(confirm())

    def tell(self, signal: str, *arguments: str) -> Future[None]:
        """Have the history keep this, even if the lease is lost."""

        async def send() -> None:
            with suppress(RPCError):  # The workflow is over.
                await through_outages(lambda: self._workflow.signal(signal, args=arguments, rpc_timeout=RPC_TIMEOUT))

        return self._submit(send())

    def tool_records(self, path: str) -> Future[list[dict[str, Any]]]:
        """What the workflow has been told of the tool calls of the step at `path`."""
        records: list[str] = []

        async def next_page() -> list[str]:
            page = self._workflow.query("tool_records", pack([path, len(records)]), result_type=RawValue)
            return list(unpack(await page))

        async def fetch() -> list[dict[str, Any]]:
            while page := await through_outages(next_page):
                records.extend(page)
            return list(map(decompress, records))

        return self._submit(fetch())

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)
