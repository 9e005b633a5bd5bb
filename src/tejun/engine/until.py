"""`run --until`: an interpreter that stops after one step, or as soon as it can no longer come to that step.

Stopping is like suspending: what is under way finishes, nothing new starts, and `finally` is left for the resume.
"""

from collections.abc import Iterator
from typing import Any

from tejun.language import Step, StepList, Workflow, WorkflowError, suggest

from .events import Event
from .failure import Failed, Failure, Suspended, combined
from .frame import Frame
from .interpreter import Ending, Interpreter, Outputs
from .runtime import RunFacts, Runtime


def check_until(workflow: Workflow, name: str) -> None:
    if workflow.find_step(name) is None:
        hint = suggest(name, workflow.all_steps, "steps")
        raise WorkflowError(f'the workflow has no step "{name}" to stop after; {hint}')


class UntilInterpreter(Interpreter):
    def __init__(self, runtime: Runtime, facts: RunFacts, workflow: Workflow, name: str, mask: str) -> None:
        """`mask` stands for each value of a secret result."""
        super().__init__(runtime, facts)
        self._name = name
        self._mask = mask
        self._beyond = set(_steps_beyond(workflow, name))
        self._has_run = self._has_stopped = False
        self._outputs: Outputs | None = None
        self._failure: Failure | None = None
        """The latest, unless the run has gone on since."""
        self._failures: dict[str, Failure] = {}
        self._in_doubt: list[Failure] = []
        """Unknown outcomes that would have failed their `parallel` block, had it come to its end."""

    async def run(self, workflow: Workflow, inputs: dict[str, Any]) -> Ending:
        ending = await super().run(workflow, inputs)
        if not self._has_run and ending.status not in ("waiting", "cancelled", "failed"):
            message = f'"{self._name}" did not run: it was skipped, or the run took another way'
            self.runtime.emit(Event("warning", self.facts.id, self.runtime.now(), data={"message": message}))
        if not (self._has_stopped and ending.status == "interrupted"):
            return ending
        if self._in_doubt:
            return ending._replace(status="failed", failure=combined(self._in_doubt))
        if self._failure and self._outputs is None:
            return ending._replace(status="failed", failure=self._failure)
        return ending._replace(status="stopped", outputs=self._outputs or {})

    async def _step(self, step: Step, frame: Frame) -> None:
        name = frame.name_of(step)
        self._stop_if(self._has_run or name in self._beyond, frame)
        if name == self._name:  # A loop keeps only the results that something reads.
            reads = frame.workflow.reads | {("steps", step.id, "outputs")}
            frame = frame._replace(workflow=frame.workflow._replace(reads=reads))
        try:
            await super()._step(step, frame)
        except Failed as failed:
            self._failure = self._failures[name] = failed.failure
            self._has_run |= name == self._name
            raise
        state = frame.scope.steps[step.id]
        if not self._has_run:
            self._failure = None
            if name == self._name and state.status == "succeeded":
                outputs = state.outputs or {}
                self._has_run, self._outputs = True, dict.fromkeys(outputs, self._mask) if step.secret else outputs
                self._stop_if(True, frame)

    async def _parallel(self, step: Step, steps: StepList, frame: Frame) -> None:
        try:
            await super()._parallel(step, steps, frame)
        except Suspended:
            for branch in steps.steps.values():
                if frame.scope.state_of(branch.id).status == "failed" and branch.on_failure != "continue":
                    failure = self._failures.get(frame.name_of(branch))
                    self._in_doubt += [failure] if failure and failure.outcome_unknown else []
            raise

    async def _once(self, step: Step, frame: Frame, path: str) -> Outputs:
        self._stop_if(self._has_run, frame)  # A loop beside the step starts no more elements.
        return await super()._once(step, frame, path)

    def _stop_if(self, is_due: bool, frame: Frame) -> None:
        """A run that has failed or was cancelled still cleans up."""
        if is_due and frame.cleanup in ("", "succeeded"):
            self._has_stopped = True
            raise Suspended


def _steps_beyond(workflow: Workflow, name: str) -> Iterator[str]:
    """The steps from which no way leads to the named one. Inside anything that repeats, every way does."""
    prefix = ""
    for part in name.split("/"):
        lists = [each for each in (workflow.steps, workflow.cleanup) if each]
        if part in (step.id for step in workflow.steps.walk()):
            yield from (prefix + each for steps in lists[1:] for each in steps.steps)
        while lists:
            steps, holder = next((steps, each) for steps in lists for each in steps.steps.values() if _has(each, part))
            leading = _leading_to(holder.id, steps)
            if steps.success:  # The branches of `parallel` have no order.
                yield from (prefix + each for each in steps.steps.keys() - leading - {holder.id})
            if holder.id in leading or holder.foreach is not None or holder.repeat_while:
                return
            lists = [each for each in holder.lists if any(step.id == part for step in each.walk())]
            yield from (
                prefix + each for other in holder.lists if lists and other is not lists[0] for each in other.steps
            )
        prefix, workflow = f"{prefix}{part}/", workflow.files.get(holder.workflow, workflow)


def _has(step: Step, step_id: str) -> bool:
    return step.id == step_id or any(each.id == step_id for steps in step.lists for each in steps.walk())


def _leading_to(step_id: str, steps: StepList) -> set[str]:
    sources: dict[str | None, list[str]] = {}
    for source, edges in (*steps.success.items(), *steps.failure.items()):
        for edge in edges:
            sources.setdefault(edge.target, []).append(source)
    found, pending = set[str](), [step_id]
    while pending:
        new = set(sources.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
