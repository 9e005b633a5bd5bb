"""Runs every rule over a workflow and its sub-workflows.

Every `tejun run` pays for this, so a family of rules is imported only for a file that has something for it.
"""

from collections.abc import Iterator

from tejun.language import (
    Diagnostic,
    Position,
    Source,
    Step,
    Workflow,
    WorkflowError,
    WorkflowLike,
    in_order,
    load_workflow,
)
from tejun.language.keys import ERROR_NAMES
from tejun.tasks.catalog import Catalog
from tejun.tasks.registry import ServiceRegistry
from tejun.tasks.sources import TaskSources, list_sources

from .calls import allowing_for_host, check_calls, missing_tasks
from .credentials import find_pasted, without_secrets
from .outline import Outline
from .prepass import Prepass
from .yaml_pitfalls import check_comments, check_values


def check_workflow(
    workflow: WorkflowLike,
    *,
    registry: ServiceRegistry | None = None,
    tasks: TaskSources = (),
    catalog: Catalog | None = None,
) -> list[Diagnostic]:
    """Everything wrong with a workflow and its sub-workflows, in file order. A bad file never raises.

    No step runs, but the files under `tasks:` and in `tasks` are imported. A `catalog` that is already
    made takes the place of `registry` and `tasks`.
    """
    problems: list[Diagnostic] = []
    try:
        loaded = load_workflow(workflow, problems=problems)
    except WorkflowError as error:
        return in_order([*problems, *error.diagnostics]) or [_unlocated(workflow, error)]
    tasks = list_sources(tasks)
    catalog = catalog or Catalog(loaded, registry, tasks)
    findings = missing_tasks(loaded, catalog)
    # What did not load is missing from the model, where it would only cause false alarms.
    if not problems:
        findings += _check_meaning(loaded, catalog)
    if not tasks and not any(file.tasks for file in loaded.files.values()):
        findings = [allowing_for_host(each, catalog) for each in findings]
    secrets = []
    for file in loaded.files.values():
        pasted = list(find_pasted(file))
        secrets += [secret for _, secret in pasted]
        findings += [*(finding for finding, _ in pasted), *check_comments(file)]
        if "tejun:" in file.source.text:
            from .suppressions import Silences

            findings = Silences(file.source).applied_to(findings)
    findings = in_order([*problems, *findings])
    return without_secrets(findings, secrets) if secrets else findings


def _check_meaning(workflow: Workflow, catalog: Catalog) -> Iterator[Diagnostic]:
    callers: dict[str, list[Step]] = {path: [] for path in workflow.files}
    for file in workflow.files.values():
        for step in file.all_steps.values():
            if step.workflow:
                callers[step.workflow].append(step)
    for path, file in workflow.files.items():
        yield from _check_file(Outline(file, callers[path]), catalog)
    if any(file.budget for file in workflow.files.values()):
        from .budget import check_budget

        yield from check_budget(workflow)


def _check_file(outline: Outline, catalog: Catalog) -> Iterator[Diagnostic]:
    file, prepass = outline.workflow, Prepass(outline)
    unknown = {name for name in prepass.doubtful - outline.variables if type(name) is str} - set(ERROR_NAMES)
    yield from check_calls(outline, catalog)
    yield from check_values(file)
    if unknown or file.inputs is not None or outline.callers:
        from .names import check_names

        yield from check_names(outline)
    if prepass.doubtful - unknown:
        from .unset import check_unset

        yield from check_unset(outline, prepass.doubtful)
    if prepass.winding or outline.whiles or any("status" in each.text for each in outline.expressions):
        from .structure import check_structure

        yield from check_structure(outline, prepass.winding)
    if file.triggers:
        from .triggers import check_triggers

        yield from check_triggers(file)


def _unlocated(workflow: WorkflowLike, error: WorkflowError) -> Diagnostic:
    name = "<workflow>" if isinstance(workflow, dict) else str(workflow)
    return Diagnostic(Position(Source(name)), "file", str(error).removeprefix(f"{name}: "))
