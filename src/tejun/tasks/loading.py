"""Loads a workflow, whose steps are read according to the traits of their tasks.

A file names its tasks, so it has to be parsed before they are known. The first reading therefore assumes the
built-in tasks, which is nearly always right. Whoever runs or checks the workflow then calls `Catalog.bind`.
"""

import datetime
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tejun.language import Diagnostic, Position, Source, Workflow, WorkflowError, WorkflowLike
from tejun.language.loader import DICT_NAME, load_files
from tejun.language.model import StepTraits

from .catalog import Catalog
from .registry import BUILT_IN, INSTALLED, ServiceRegistry
from .sources import TaskSources
from .traits import traits_of


def load_workflow(
    workflow: WorkflowLike,
    *,
    texts: Mapping[str, str] | None = None,
    problems: list[Diagnostic] | None = None,
    registry: ServiceRegistry | None = None,
    tasks: TaskSources = (),
) -> Workflow:
    """Load a file or a dict, raising one `WorkflowError` with every problem found.

    `texts` gives files' contents by absolute path, to be used instead of what is on disk. With `problems`,
    they are added to it and as much as could be parsed is returned; only an unreadable file raises.

    What looks like a mistake may be a task's literal input. So before it raises, it imports the workflow's
    tasks to ask them, along with those in `registry` and `tasks`.
    """
    if isinstance(workflow, Workflow):
        return workflow
    if isinstance(workflow, Mapping):
        texts = {**(texts or {}), os.path.abspath(DICT_NAME): _as_json(workflow)}
        workflow = DICT_NAME
    name, found = os.fspath(workflow), [] if problems is None else problems
    loaded = load_files(os.path.abspath(name), name, texts or {}, lambda _, task: built_in_traits(task), found)
    if found and problems is None:
        catalog = Catalog(loaded, registry, tasks)
        loaded = catalog.bind(loaded, found)
        if found:
            raise WorkflowError([*catalog.problems, *found])
    return loaded


def load_without_tasks(workflow: WorkflowLike, texts: Mapping[str, str] | None = None) -> Workflow:
    """Load a workflow without importing its tasks, and so without judging what may be their literal inputs."""
    problems: list[Diagnostic] = []
    loaded = load_workflow(workflow, texts=texts, problems=problems)
    files = loaded.files.values()
    names = {step.module for file in files for step in file.all_steps.values() if step.module}
    if any(file.tasks for file in files) or names - BUILT_IN.keys():
        problems = [each for each in problems if each.rule != "expression"]
    if problems:
        raise WorkflowError(problems)
    return loaded


def declared_id(path: str) -> str:
    """The `id` in a workflow's file, or "" if it has none or cannot be read."""
    with suppress(WorkflowError):
        return load_workflow(path, problems=[]).id
    return ""


@lru_cache
def built_in_traits(task: str) -> StepTraits:
    return traits_of(INSTALLED.find(task) if task in BUILT_IN else None).for_steps()


def _as_json(document: Mapping[str, Any]) -> str:
    """A dict is read as its JSON text, so that its problems have lines and a run can keep a copy."""

    def plain(value: Any) -> Any:
        if isinstance(value, datetime.date | os.PathLike):
            return str(value)
        raise TypeError(f"it holds a {type(value).__name__}; pass such objects in `initial_inputs`")

    try:
        return json.dumps(dict(document), indent=2, ensure_ascii=False, default=plain)
    except (TypeError, ValueError, RecursionError) as error:
        message = f"a workflow must be made of JSON values: {error}"
        raise WorkflowError([Diagnostic(Position(Source("<workflow>")), "file", message)]) from None
