"""Ends a run whose expressions take longer than Temporal waits for a workflow, which it would try for ever."""

import time
from collections.abc import Callable

from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion
from temporalio.worker import UnsandboxedWorkflowRunner, WorkflowInstance, WorkflowInstanceDetails

MAX_TURN_SECONDS = 10
"""Of processor time, so that a worker which is only busy or paused ends no run."""


class TimedRunner(UnsandboxedWorkflowRunner):
    """`terminate` takes a workflow's id and the reason.

    The sandbox would import tejun again for each run, to guard code that is deterministic by design.
    """

    def __init__(self, terminate: Callable[[str, str], object]) -> None:
        super().__init__()
        self._terminate = terminate

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = super().create_instance(det)
        activate = instance.activate

        def timed(act: WorkflowActivation) -> WorkflowActivationCompletion:
            started = time.thread_time()
            completion = activate(act)
            if (seconds := time.thread_time() - started) > MAX_TURN_SECONDS and not act.is_replaying:
                self._terminate(
                    det.info.workflow_id,
                    f"its expressions took {seconds:.0f} s between two steps, and the limit is {MAX_TURN_SECONDS} s; "
                    "do that work in a step, such as `python`",
                )
            return completion

        instance.activate = timed  # type: ignore[method-assign]
        return instance
