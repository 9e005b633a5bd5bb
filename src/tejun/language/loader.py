"""Loads a workflow together with the sub-workflows it reaches."""

import datetime
import json
import os
from collections.abc import Mapping
from typing import Any

from .diagnostics import Diagnostic, Source, WorkflowError, suggest
from .document import read_source
from .model import Step, Workflow
from .parser import parse_workflow

WorkflowLike = str | os.PathLike[str] | Mapping[str, Any] | Workflow
SUFFIXES = (".yaml", ".yml", ".json")
DICT_NAME = "<workflow>.json"


def load_workflow(
    workflow: WorkflowLike,
    *,
    texts: Mapping[str, str] | None = None,
    problems: list[Diagnostic] | None = None,
) -> Workflow:
    """Load a file or a dict, raising one `WorkflowError` with every problem found.

    `texts` gives files' contents by absolute path, to be used instead of what is on disk. With `problems`,
    they are added to it and as much as could be parsed is returned; only an unreadable file raises.
    """
    if isinstance(workflow, Workflow):
        return workflow
    if isinstance(workflow, Mapping):
        texts = {**(texts or {}), os.path.abspath(DICT_NAME): _as_json(workflow)}
        workflow = DICT_NAME
    return load_from("", os.fspath(workflow), texts or {}, problems)


def load_from(
    directory: str, name: str, texts: Mapping[str, str], problems: list[Diagnostic] | None = None
) -> Workflow:
    """As `load_workflow` would in `directory`, for a copy of a workflow that was made there."""
    found: list[Diagnostic] = [] if problems is None else problems
    files: dict[str, Workflow] = {}
    root = _load(directory, name, texts, files, found)
    pending = [root]
    while pending:
        for step in pending.pop().all_steps.values():
            if step.workflow and step.workflow not in files:
                pending += _load_called(directory, step, texts, files, found)
    for step in (step for each in files.values() for step in each.all_steps.values()):
        if step.workflow in files:
            found += _check_call(step, files[step.workflow])
    if found and problems is None:
        raise WorkflowError(found)
    return root


def _load(
    directory: str, name: str, texts: Mapping[str, str], files: dict[str, Workflow], problems: list[Diagnostic]
) -> Workflow:
    path = os.path.abspath(os.path.join(directory, name))
    source = Source(name, texts[path]) if path in texts else read_source(os.path.join(directory, name))
    if not name.lower().endswith(SUFFIXES):
        raise WorkflowError(f"{name}: a workflow's file name ends in {', '.join(SUFFIXES)}")
    files[path] = parse_workflow(path, source, files, problems)
    return files[path]


def _load_called(
    directory: str, step: Step, texts: Mapping[str, str], files: dict[str, Workflow], problems: list[Diagnostic]
) -> list[Workflow]:
    written = step.node.find("workflow")
    name = os.path.normpath(os.path.join(os.path.dirname(step.at.source.name), str(written.value)))
    try:
        return [_load(directory, name, texts, files, problems)]
    except WorkflowError as error:
        inside = [problem for problem in error.diagnostics if problem.at.line]
        reason = error.diagnostics[0].message if error.diagnostics else str(error)
        hint = "the path is fixed text, relative to this workflow's folder"
        problems += inside or [Diagnostic(written.at, "file", f"{name}: {reason}", hint)]
        return []


def _check_call(step: Step, called: Workflow) -> list[Diagnostic]:
    name, problems = called.source.name, []
    for key in step.outputs.keys() - called.outputs.keys():
        at, hint = step.node.find("outputs", key).key_at, suggest(key, called.outputs, "outputs")
        problems.append(Diagnostic(at, "unknown-output", f'{name} has no output "{key}"', hint))
    for key in step.inputs.keys() - called.inputs.keys() if called.inputs is not None else ():
        at, hint = step.node.find("inputs", key).key_at, suggest(key, called.inputs or (), "inputs")
        problems.append(Diagnostic(at, "unknown-input", f'{name} has no input "{key}"', hint))
    for key, spec in (called.inputs or {}).items():
        if spec.required and key not in step.inputs:
            problems.append(Diagnostic(step.at, "missing-input", f'{name} needs the input "{key}"'))
    return problems


def _as_json(document: Mapping[str, Any]) -> str:
    """A dict is read as its JSON text, so that its problems have lines and a run can keep a copy."""

    def plain(value: Any) -> Any:
        if isinstance(value, datetime.date | os.PathLike):
            return str(value)
        raise TypeError(f"it holds a {type(value).__name__}; pass such objects in `initial_inputs`")

    try:
        return json.dumps(dict(document), indent=2, ensure_ascii=False, default=plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise WorkflowError(f"a workflow must be made of JSON values: {error}") from None
