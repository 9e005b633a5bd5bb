"""Runs every rule over a workflow and its sub-workflows."""

from collections.abc import Iterable, Iterator

from ..language import (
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
from ..tasks.catalog import Catalog
from ..tasks.registry import ServiceRegistry
from .budget import check_budget
from .calls import check_calls, check_tasks_exist
from .credentials import find_pasted, without_secrets
from .names import check_callers, check_names
from .outline import Outline
from .silencing import Silences
from .structure import check_structure
from .traps import check_comments, check_values
from .triggers import check_triggers
from .unset import check_unset


def check_workflow(
    workflow: WorkflowLike,
    *,
    registry: ServiceRegistry | None = None,
    tasks: Iterable[str] = (),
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
    tasks = list(tasks)
    catalog = catalog or Catalog(loaded, registry, tasks)
    findings = check_tasks_exist(loaded, catalog, bool(tasks))
    # What did not load is missing from the model, where it would only cause false alarms.
    if not problems:
        findings += _check_meaning(loaded, catalog)
    silences, secrets = {}, []
    for file in loaded.files.values():
        pasted = list(find_pasted(file))
        secrets += [secret for _, secret in pasted]
        silences[file.source] = Silences(file.source)
        findings += [*(finding for finding, _ in pasted), *check_comments(file), *silences[file.source].problems]
    kept = (each for each in findings if each.at.source not in silences or not silences[each.at.source].covers(each))
    findings = in_order([*problems, *kept])
    return without_secrets(findings, secrets) if secrets else findings


def _check_meaning(workflow: Workflow, catalog: Catalog) -> Iterator[Diagnostic]:
    callers: dict[str, list[Step]] = {path: [] for path in workflow.files}
    for file in workflow.files.values():
        for step in file.all_steps.values():
            if step.workflow:
                callers[step.workflow].append(step)
    for path, file in workflow.files.items():
        outline = Outline(file, callers[path])
        yield from check_names(outline)
        yield from check_callers(outline)
        yield from check_unset(outline)
        yield from check_structure(outline)
        yield from check_calls(outline, catalog)
        yield from check_values(file)
        yield from check_triggers(file)
    if any(file.budget for file in workflow.files.values()):
        yield from check_budget(workflow)


def _unlocated(workflow: WorkflowLike, error: WorkflowError) -> Diagnostic:
    name = "<workflow>" if isinstance(workflow, dict) else str(workflow)
    return Diagnostic(Position(Source(name)), "file", str(error).removeprefix(f"{name}: "))
