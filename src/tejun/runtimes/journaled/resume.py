"""Takes over a stored run, to resume, answer or cancel it."""

import time
from collections.abc import Sequence
from typing import Protocol, TypeVar

from tejun.engine.plan import Plan
from tejun.language import Workflow, WorkflowError
from tejun.runtimes.errors import ArgumentNeeded, RunStateError
from tejun.runtimes.facts import new_facts
from tejun.runtimes.shared.calling import answered
from tejun.storage.codec import Unstorable
from tejun.storage.journal import Journal
from tejun.storage.locks import Holder
from tejun.storage.ownership import StoredRun, holding
from tejun.storage.store import Store
from tejun.tasks.approval import Answer
from tejun.tasks.secrets import Secrets

from .replay import paths_to_forget, refuse_renamed_steps


def take_over(
    store: Store,
    run_id: str,
    workflow: Workflow,
    tasks: tuple[str, ...],
    secrets: Secrets,
    holder: Holder | None,
    *,
    from_step: str | None = None,
    answer: tuple[Answer, str | None] | None = None,
    to_cancel: bool = False,
) -> tuple[Journal, Plan]:
    """Hold a stored run and make its records ready for replay. If anything is refused, nothing has changed."""
    with holding(store, holder) as holder:
        run = StoredRun(store, run_id, secrets, holder)
        if run.is_held_elsewhere:
            raise RunStateError(f"run {run_id} is running in another process; wait for it, or cancel it")
        if (run.status == "succeeded" and not from_step) or (to_cancel and run.status in ("failed", "cancelled")):
            problem = f"run {run_id} is over (it {'was cancelled' if run.status == 'cancelled' else run.status})"
            if to_cancel or answer:
                raise RunStateError(problem)
            raise ArgumentNeeded(problem, "to run a part of it again, name a step", "from_step")
        warnings = _record_answer(run, *answer, secrets) if answer else []
        plan = _updated_plan(run, workflow, tasks)
        _reopen(run, plan, from_step, warnings)
    return run.journal, plan


def _record_answer(run: StoredRun, answer: Answer, step: str | None, secrets: Secrets) -> list[str]:
    """End the attempt that waits, unless it has timed out. Returns any warnings."""
    if not run.waiting:
        raise RunStateError(f"run {run.id} is not waiting for an approval (its status is {run.status})")
    asked = run.records()[question_to_answer(run.id, run.waiting, step).path][-1]
    if asked.deadline and time.time() >= asked.deadline:
        return [f'the answer came too late: "{asked.path}" has timed out']
    run.journal.end(asked.number, answered(answer, asked.attempt, secrets))
    run.journal.commit()
    return []


def _updated_plan(run: StoredRun, workflow: Workflow, tasks: tuple[str, ...]) -> Plan:
    """The stored plan, with the inputs and `env` names that the workflow has gained since."""
    try:
        plan = run.plan(workflow, tasks)
    except Unstorable as kind:
        raise WorkflowError(f"run {run.id} cannot go on: its inputs held {kind}, which cannot be stored") from None
    inputs = dict(plan.inputs)
    for name, spec in (workflow.inputs or {}).items():
        if spec.required and name not in inputs:
            raise WorkflowError(f'run {run.id} began without the input "{name}"; give it a default, or run anew')
        inputs.setdefault(name, spec.default)
    env = {**new_facts(workflow).env, **plan.facts.env}
    return plan._replace(inputs=inputs, facts=plan.facts._replace(env=env))


def _reopen(run: StoredRun, plan: Plan, from_step: str | None, warnings: list[str]) -> None:
    """Forget what must be done again, and keep the rest for replay."""
    records = run.records()
    if not from_step:
        refuse_renamed_steps(records, plan.workflow)
    paths = paths_to_forget(records, plan.workflow, run.status, run.error, from_step)
    forgotten = [record for path in paths for record in records.pop(path)]
    if any(record.cleanup for record in forgotten):
        warnings = [*warnings, "`finally` has already run, and may have removed things that later steps need"]
    if lost := [f'"{path}"' for path, (*_, last) in records.items() if last.damaged]:
        names = ", ".join(lost[:20])
        warnings = [*warnings, f"the journal has lost the result of {names}; what is safe to repeat runs again"]
    run.journal.forget(forgotten)
    run.journal.reopen(plan, records, warnings)


class _AtAStep(Protocol):
    @property
    def step(self) -> str: ...
    @property
    def path(self) -> str: ...


Q = TypeVar("Q", bound=_AtAStep)


def question_to_answer(run_id: str, waiting: Sequence[Q], step: str | None) -> Q:
    """The one approval that a step's id or path stands for, or the only one."""
    at_path = [each for each in waiting if step == each.path]
    matching = at_path or [each for each in waiting if step in (None, each.step)]
    if len(matching) != 1:
        problem = "waits for several approvals" if matching else f'is not waiting for an answer to "{step}"'
        raise ArgumentNeeded(f"run {run_id} {problem}", "name one of these", "step", [q.path for q in waiting[:20]])
    return matching[0]
