"""Finds the run that an id, the start of one, or `last` stands for."""

import re

from temporalio.client import WorkflowExecution
from temporalio.service import RPCError, RPCStatusCode

from tejun.runtimes.temporal.connection import RPC_TIMEOUT, Server, job_of
from tejun.runtimes.temporal.wire import RUN, Job
from tejun.storage.store import UnknownRun


def look_up(server: Server, run: str) -> tuple[WorkflowExecution, Job]:
    found = server.call(find(server, run.strip().lower()))
    return found, server.call(job_of(server.client, found.id))


async def find(server: Server, run: str) -> WorkflowExecution:
    if re.fullmatch("[0-9a-f]{12}", run):
        try:
            found = await server.client.get_workflow_handle(run).describe(rpc_timeout=RPC_TIMEOUT)
            if found.workflow_type == RUN:
                return found
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
    elif run == "last":
        queue = server.task_queue.replace("\\", "\\\\").replace("'", "\\'")
        # Temporal lists running workflows first, however old, and the rest by when they closed.
        latest = [
            each
            for test in ("=", "!=")
            for each in await _list(server, f"TaskQueue = '{queue}' AND ExecutionStatus {test} 'Running'")
        ]
        if not latest:
            raise UnknownRun(f'there are no runs on the task queue "{server.task_queue}" at {server.address}')
        return await find(server, max(latest, key=lambda each: each.start_time).id)
    elif re.fullmatch("[0-9a-f]+", run) and (matching := await _list(server, f"WorkflowId STARTS_WITH '{run}'")):
        if len(matching) > 1:
            raise UnknownRun(f'several runs start with "{run}": {", ".join(each.id for each in matching[:10])}')
        return await find(server, matching[0].id)
    raise UnknownRun(f'no run is called "{run}" in the namespace "{server.client.namespace}" at {server.address}')


async def _list(server: Server, condition: str) -> list[WorkflowExecution]:
    query = f"WorkflowType = '{RUN}' AND {condition}"
    return [each async for each in server.client.list_workflows(query, limit=100, rpc_timeout=RPC_TIMEOUT)]
