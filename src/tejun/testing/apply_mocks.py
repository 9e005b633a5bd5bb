"""The two changes that mocks need in a workflow itself, made on a copy."""

from tejun.language import Step, StepList, Workflow

from .cases import Case
from .step_paths import Nesting, step_of


def with_mocks_applied(case: Case) -> Workflow:
    """A mocked `workflow` step becomes a call, and a loop that a list of answers runs through goes one by one.

    Which answer an element gets depends on how many calls the elements before it make, retries included, so
    they cannot run side by side. A mock for one element, such as `fetch[2]`, needs no such change.
    """
    workflow, changes = case.workflow, dict[str, dict[str, object]]()
    listed = [key for key, answers in case.mocks.items() if len(answers) > 1 and key == step_of(key)]
    if listed:
        nesting = Nesting(workflow)
        for key in listed:
            changes |= {name: {"max_concurrency": 1} for name, loop in nesting.loops(key) if loop.max_concurrency}
    for name in map(step_of, case.mocks):
        if (step := workflow.find_step(name)) and step.workflow:
            changes.setdefault(name, {})["kind"] = "module"
    return _changed(workflow, "", changes) if changes else workflow


def _changed(workflow: Workflow, prefix: str, changes: dict[str, dict[str, object]]) -> Workflow:
    files = dict(workflow.files)

    def change_list(steps: StepList) -> StepList:
        return steps._replace(steps={name: change_step(step) for name, step in steps.steps.items()})

    def change_step(step: Step) -> Step:
        name = prefix + step.id
        if step.workflow and any(each.startswith(f"{name}/") for each in changes):
            # Other steps may call the same file, so this one gets its own copy.
            files[name] = _changed(files[step.workflow], f"{name}/", changes)
            step = step._replace(workflow=name)
        return step._replace(
            body=step.body and change_list(step.body),
            otherwise=step.otherwise and change_list(step.otherwise),
            **changes.get(name, {}),  # type: ignore[arg-type]
        )

    cleanup = workflow.cleanup and change_list(workflow.cleanup)
    return workflow._replace(steps=change_list(workflow.steps), cleanup=cleanup, files=files)
