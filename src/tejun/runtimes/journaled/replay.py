"""Decides which recorded attempts a resume forgets, so that they are made again."""

from tejun.engine.failure import Failure
from tejun.language import Workflow, WorkflowError, suggest
from tejun.runtimes.errors import ArgumentNeeded
from tejun.storage.records import Records


def paths_to_forget(
    records: Records, workflow: Workflow, status: str, error: Failure | None, from_step: str | None
) -> set[str]:
    """The failure that ended the run, what handled it, and all from `from_step` on.

    An `idempotent: false` step that may have acted is forgotten only if `from_step` names it.
    """
    causes = set(error.causes if error else ())
    named, start = _find_start(records, workflow, from_step) if from_step else (set(), float("inf"))
    forgotten = set(named)
    for path, (*_, last) in records.items():
        handler = not causes.isdisjoint(last.handling)
        undone = last.cleanup == "cancelled" and status in ("failed", "cancelled")
        if not (path in causes or handler or undone or last.number >= start):
            continue
        step = workflow.find_step(last.step)
        if (last.idempotent if step is None else step.idempotent) or not last.may_have_acted:
            forgotten.add(path)
        elif handler and last.status == "succeeded" and not last.cleanup and not from_step:
            problem = f'the handler "{last.step}" is `idempotent: false` and has already acted on this failure'
            advice = "if the run should go on all the same, say where"
            raise ArgumentNeeded(problem, advice, "from_step", [error.step] if error and error.step else [])
    return forgotten


def refuse_renamed_steps(records: Records, workflow: Workflow) -> None:
    """Under a new id, an `idempotent: false` step has no record, and would act again."""
    ran = {last.step.rpartition("/")[2] for *_, last in records.values()}
    steps = (step for file in workflow.files.values() for step in file.all_steps.values())
    for_the_first_time = {step.module for step in steps if not step.idempotent and step.id not in ran}
    for *_, last in records.values():
        is_gone = not last.idempotent and last.may_have_acted and workflow.find_step(last.step) is None
        if is_gone and last.module in for_the_first_time:
            problem = f'"{last.step}" is `idempotent: false` and has run, but the workflow no longer has it'
            raise ArgumentNeeded(problem, "if it was renamed, change its id back; if not, name a step", "from_step")


def _find_start(records: Records, workflow: Workflow, from_step: str) -> tuple[set[str], float]:
    """The paths that `from_step` names, as a step or as one visit or element, and the first attempt it covers."""
    named = {path for path, attempts in records.items() if from_step in (path, attempts[0].step)}
    within = {path for path in records if path.startswith((f"{from_step}/", f"{from_step}["))}
    step = workflow.find_step(from_step)
    if step is None and not (named or within):
        hint = suggest(from_step, [*workflow.all_steps, *(each[0].step for each in records.values())], "steps")
        raise WorkflowError(f'the workflow has no step "{from_step}" to resume from; {hint}')
    prefix = from_step[: from_step.rfind("/") + 1]
    nested = [prefix + each.id for steps in (step.lists if step else ()) for each in steps.walk()]
    inside = tuple(f"{name}/" for name in (from_step, *nested))
    covered = (
        first.number
        for path, (first, *_) in records.items()
        if path in named or path in within or f"{first.step}/".startswith(inside)
    )
    return named, min(covered, default=float("inf"))
