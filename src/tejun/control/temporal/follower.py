"""Reads a run from Temporal, and makes of it the events and the result of a local run."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from temporalio.api.common.v1 import WorkflowExecution as Execution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import (
    WorkflowExecution,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowQueryFailedError,
    WorkflowQueryRejectedError,
)
from temporalio.common import QueryRejectCondition, RawValue
from temporalio.exceptions import ApplicationError, CancelledError
from temporalio.service import RPCError, RPCStatusCode

from tejun.engine.events import Event
from tejun.engine.failure import Failure
from tejun.engine.interpreter import Ending
from tejun.engine.result import RunResult
from tejun.engine.scope import Scope
from tejun.engine.tracker import Tracker
from tejun.engine.unknown_outcomes import UnknownOutcome
from tejun.language import Diagnostic, Position, Source, WorkflowError
from tejun.language.question import Question
from tejun.runtimes.temporal.connection import RPC_TIMEOUT, TIMEOUT_SECONDS, Server, through_outages
from tejun.runtimes.temporal.feed import Block, unseen
from tejun.runtimes.temporal.wire import KEEP, Job, decompress, unpack, unpack_failure
from tejun.runtimes.temporal.workflows import REFUSED
from tejun.storage.codec import Unstorable, decode


class PendingApproval(NamedTuple):
    """A waiting approval, and the workflow that takes its answer: the run's own, or a slice's."""

    step: str
    path: str
    workflow_id: str


class RunProgress(NamedTuple):
    """A run under way. `blocks` has the events since the previous poll."""

    blocks: list[Block]
    asked: list[PendingApproval]
    is_busy: bool

    @property
    def is_parked(self) -> bool:
        return bool(self.asked) and not self.is_busy


class Follower:
    """The coroutines only fetch, on the SDK's loop; the rest folds what they fetched, on the caller's thread."""

    def __init__(self, server: Server, found: WorkflowExecution, job: Job, *, masked: bool = False) -> None:
        self.seen: dict[str, int] = {}
        self._server = server
        self._client = server.client
        self._task_queue = found.task_queue
        self._job = job
        self._started = self._latest = found.start_time.timestamp()
        self._secrets = job.secrets()
        self._masked = masked
        self._tracker = Tracker(self._secrets.mask)
        self._cursors: dict[str, int] = {}
        self._open: dict[str, Event] = {}

    async def until_accepted(self) -> None:
        """Raises `TimeoutError` if no worker takes the run, and `WorkflowError` if the one that does refuses it."""
        handle = self._client.get_workflow_handle(self._job.id)
        async with asyncio.timeout(TIMEOUT_SECONDS) as deadline:
            async for event in handle.fetch_history_events(wait_new_event=True):
                if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED:
                    deadline.reschedule(None)  # Importing its tasks may take long.
                elif event.event_type == EventType.EVENT_TYPE_MARKER_RECORDED:
                    break
        # The marker has the worker's verdict, and a refusal ends the workflow in the same write.
        if (await handle.describe(rpc_timeout=RPC_TIMEOUT)).status == WorkflowExecutionStatus.FAILED:
            await self.report()

    async def poll(self) -> RunProgress | None:
        """None before the run is accepted and after it has ended. Raises `WorkflowError` if no worker can say."""
        cursors = dict(self._cursors)
        found = await self._poll(self._job.id, cursors)
        self._cursors = cursors  # Only now, or a failure half-way would lose events.
        return found

    async def variables(self) -> Any:
        """None if the run has ended since the last poll."""
        return await self._query(self._job.id, "variables")

    async def report(self) -> dict[str, Any]:
        """Wait for the run's end, through any outage. Raises `WorkflowError` if a worker refused the run."""
        return await through_outages(self._report)

    def take(self, blocks: list[Block]) -> list[tuple[str, int, Event]]:
        """Fold in the events that are new, and give them with their workflows and numbers."""
        fresh = list(unseen(blocks, self.seen, self._job.id))
        for _, _, event in fresh:
            self._tracker(event)
            self._latest = max(self._latest, event.time)
            if event.kind == "step_started":
                self._open[event.path] = event
            elif event.kind == "step_finished":
                self._open.pop(event.path, None)
        return fresh

    def questions(self, asked: Sequence[PendingApproval]) -> dict[str, Question]:
        """Those approvals in full, by path. Their events must have been taken."""
        return {each.path: question for each in asked if (question := self._tracker.questions.get(each.path))}

    def close_steps(self, status: str) -> list[Event]:
        """End the steps that are under way, innermost first, as unwinding a local run does."""
        events = [
            event._replace(kind="step_finished", time=self._latest, status=status)
            for event in reversed(self._open.values())
        ]
        self._open.clear()
        for event in events:
            self._tracker(event)
        return events

    def result(self, report: dict[str, Any]) -> RunResult:
        """From a report, or as much of one as there is: only `status` is needed."""
        scope = Scope()
        scope.variables = self._values(report.get("variables", {}))
        scope.error = unpack_failure(report.get("last_error"))
        outputs, failure = self._values(report.get("outputs", {})), unpack_failure(report.get("failure"))
        ending, seconds = Ending(report["status"], scope, outputs, failure), report.get("ended", self._latest)
        result = self._tracker.result(self._job.id, self._values(self._job.inputs), ending, seconds - self._started)
        result.unknown = tuple(UnknownOutcome(*each) for each in report.get("unknown", ()))
        return result

    def _values(self, stored: Any) -> dict[str, Any]:
        """With the real secrets in if this process has them too, and otherwise masked."""
        if not self._masked:
            with suppress(WorkflowError, Unstorable):
                return dict(decode(stored, self._secrets))
        return dict(decode(stored, None))

    async def _poll(self, workflow_id: str, cursors: dict[str, int]) -> RunProgress | None:
        blocks: list[Block] = []
        while True:
            page = await self._query(workflow_id, "progress", cursors.get(workflow_id, 0))
            if page is None:
                return RunProgress(blocks, [], True) if blocks else None
            blocks += page["blocks"]
            cursors[workflow_id] = page["next"]
            if not page["more"]:
                break
        asked, is_busy = [PendingApproval(step, path, workflow_id) for step, path in page["questions"]], page["busy"]
        for child in await asyncio.gather(*(self._poll_slice(each, cursors) for each in page["children"])):
            blocks += child.blocks
            asked += child.asked
            is_busy = is_busy or not child.is_parked
        return RunProgress(blocks, asked, is_busy)

    async def _poll_slice(self, workflow_id: str, cursors: dict[str, int]) -> RunProgress:
        """One that has ended, or is yet to start, counts as busy."""
        try:
            return await self._poll(workflow_id, cursors) or RunProgress([], [], True)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return RunProgress([], [], True)

    async def _query(self, workflow_id: str, name: str, *arguments: Any) -> Any:
        """None once the workflow has ended."""
        try:
            answer = await self._client.get_workflow_handle(workflow_id).query(
                name,
                args=arguments,
                result_type=RawValue,
                reject_condition=QueryRejectCondition.NOT_OPEN,  # Or a worker would replay all of it to answer.
                rpc_timeout=RPC_TIMEOUT,
            )
            return unpack(answer)
        except WorkflowQueryRejectedError:
            return None
        except WorkflowQueryFailedError as error:
            reason = error.message
        except RPCError as error:
            if _is_silence(error):
                raise self._server.no_worker(self._task_queue) from None
            if "in failed state" not in error.message:
                raise
            reason = await self._last_task_failure(workflow_id) or error.message
        raise WorkflowError(f"a worker cannot go on with run {self._job.id}: {reason}")

    async def _last_task_failure(self, workflow_id: str) -> str:
        """Why a worker gave the workflow back. Temporal keeps offering it, until one can go on."""
        request = GetWorkflowExecutionHistoryReverseRequest(
            namespace=self._client.namespace, execution=Execution(workflow_id=workflow_id), maximum_page_size=100
        )
        latest = await self._client.workflow_service.get_workflow_execution_history_reverse(
            request, timeout=RPC_TIMEOUT
        )
        reasons = (event.workflow_task_failed_event_attributes.failure.message for event in latest.history.events)
        return next(filter(None, reasons), "")

    async def _report(self) -> dict[str, Any]:
        handle, cause = self._client.get_workflow_handle(self._job.id, result_type=RawValue), None
        try:
            if "report" in (result := unpack(await handle.result())):
                return dict(decompress(result["report"]))
        except WorkflowFailureError as error:
            cause = error.cause
        if isinstance(cause, ApplicationError) and cause.type == REFUSED:
            raise WorkflowError(list(map(self._diagnostic, cause.details[0]["diagnostics"])) or cause.message)
        parts = [
            unpack(scheduled.input.payloads[0])
            async for event in handle.fetch_history_events()
            if (scheduled := event.activity_task_scheduled_event_attributes).activity_type.name == KEEP
        ]
        if parts and isinstance(cause, ApplicationError | CancelledError | None):
            return dict(decompress("".join(parts)))
        if isinstance(cause, CancelledError):
            return {"status": "cancelled"}
        hint = " Put large values in shared storage, and pass paths or URLs." if "history size" in str(cause) else ""
        failure = Failure(f"Temporal ended the run: {cause}{hint}", type(cause).__name__, harmless=False)
        return {"status": "failed", "failure": failure._asdict()}

    def _diagnostic(self, fields: dict[str, Any]) -> Diagnostic:
        source = Source(fields["file"], self._job.sources.get(fields["file"], ""))
        at = Position(source, fields["line"], fields["column"])
        return Diagnostic(at, fields["rule"], fields["message"], fields["hint"] or "")


def _is_silence(error: RPCError) -> bool:
    """Whether a query failed for want of a worker."""
    timed_out = error.status in (RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)
    return timed_out or "no poller" in error.message
