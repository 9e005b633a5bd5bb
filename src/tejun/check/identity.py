"""Finds the workflows that share an `id`, and the one that has a given `id`."""

from collections.abc import Iterable
from contextlib import suppress

from tejun.language import Diagnostic, Workflow, WorkflowError
from tejun.tasks.loading import load_workflow

from .discovery import find_workflows


def duplicate_id(workflow: Workflow, other: Workflow) -> Diagnostic:
    message = f'the id "{workflow.id}" is also that of {other.source.name}'
    hint = "give each its own, as runs, batches and dedupe keys are kept under it"
    return Diagnostic(workflow.node.find("id").at, "duplicate-id", message, hint)


def check_ids(paths: Iterable[str]) -> list[Diagnostic]:
    first: dict[str, Workflow] = {}
    seconds = (each for each in _with_ids(paths) if first.setdefault(each.id, each) is not each)
    return [duplicate_id(each, first[each.id]) for each in seconds]


def files_with_id(wanted: str, folder: str) -> list[str]:
    return [each.path for each in _with_ids(find_workflows(folder)) if each.id == wanted]


def _with_ids(paths: Iterable[str]) -> Iterable[Workflow]:
    for path in paths:
        with suppress(WorkflowError):  # Its own check reports that.
            if (workflow := load_workflow(path, problems=[])).id:
                yield workflow
