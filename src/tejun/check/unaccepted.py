"""Checks a workflow that nobody has accepted, and whose Python must therefore not run."""

from tejun.language import Diagnostic, WorkflowError, in_order
from tejun.tasks.catalog import Catalog
from tejun.tasks.loading import load_workflow
from tejun.tasks.sources import TaskSources

from .checker import check_workflow


def check_without_importing(path: str, tasks: TaskSources = ()) -> list[Diagnostic]:
    """All that can be found without the files under its `tasks:`. Those in `tasks` are imported."""
    try:
        workflow = load_workflow(path, problems=[])
    except WorkflowError as error:
        return in_order(error.diagnostics)
    findings = check_workflow(path, tasks=tasks, catalog=Catalog(tasks=tasks))
    has_tasks = any(file.tasks for file in workflow.files.values())
    return [each for each in findings if not (has_tasks and each.rule == "unknown-task")]
