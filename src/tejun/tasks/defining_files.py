"""Finds and reads the other files that define a run, so that it can keep a copy: templates, libraries and tools.

A task's traits name them. Where an expression gives a part of a name, every file that it could be is taken.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tejun.language import SUFFIXES, Step, Workflow, WorkflowError, read_source
from tejun.language.expressions import Template

from .catalog import Catalog
from .definition import Task
from .loading import load_workflow
from .traits import Traits

Texts = dict[str, str]
"""Files' contents, by absolute path."""


def with_defining_files(workflow: Workflow, catalog: Catalog) -> Workflow:
    """The workflow with those files in its `texts`. What is there already stays as it is."""
    texts = dict(workflow.texts)
    _add_all(workflow, [catalog], texts, set(workflow.files))
    return workflow.with_texts(texts) if len(texts) > len(workflow.texts) else workflow


def tool_files(traits: Traits, inputs: dict[str, Any], file: Workflow) -> list[str]:
    """The workflow files among the tools in a step's inputs."""
    tools = inputs.get(traits.tools_input)
    names = [each for each in tools if type(each) is str] if type(tools) is list else []
    return [file.resolve(name) for name in names if name.lower().endswith(SUFFIXES)]


def tool_texts(path: str, caller: Workflow, catalog: Catalog) -> Texts:
    """All that defines the workflow at `path`, as a tool of `caller`."""
    texts: Texts = {}
    _add_tool(path, caller, [catalog], texts, set())
    return texts


def sources_of(traits: Traits, inputs: dict[str, Any], file: Workflow) -> Texts:
    """The files that a step's `sources` inputs name, and all that those and its literal inputs include."""
    if not traits.sources:
        return {}
    folder, texts = os.path.dirname(file.path), Texts()
    named = [path for name in traits.sources for path in _matching(folder, _pattern(inputs.get(name)), file)]
    pending = [(path, os.path.dirname(path)) for path in named]
    for code in map(inputs.get, traits.literal):
        pending += _included(traits, code, folder, file)
    while pending:
        path, folder = pending.pop()
        if path not in texts and (text := _text_of(path, file)) is not None:
            texts[path] = text
            pending += _included(traits, text, folder, file)
    return texts


def _add_all(workflow: Workflow, catalogs: list[Catalog], texts: Texts, seen: set[str]) -> None:
    for file in workflow.files.values():
        for step in file.all_steps.values():
            if task := step.module and _task_of(step, file, catalogs):
                texts.update(sources_of(task.traits, step.inputs, file))
                for path in tool_files(task.traits, step.inputs, file):
                    _add_tool(path, file, catalogs, texts, seen)


def _add_tool(path: str, caller: Workflow, catalogs: list[Catalog], texts: Texts, seen: set[str]) -> None:
    if path not in seen:
        seen.add(path)
        with suppress(WorkflowError):  # The step that needs it will say what is wrong.
            tool = load_workflow(path, texts=caller.texts, problems=[])
            texts.update((each.path, each.source.text) for each in tool.files.values())
            _add_all(tool, [Catalog(tool), *catalogs], texts, seen)


def _task_of(step: Step, file: Workflow, catalogs: list[Catalog]) -> Task | None:
    with suppress(Exception):  # It fails to import, which is reported elsewhere.
        return next(filter(None, (catalog.find(step.module, file) for catalog in catalogs)), None)
    return None


def _pattern(value: Any) -> str:
    """A name as it is written, with `*` for each expression in it."""
    if type(value) is Template:
        return "".join(part if type(part) is str else "*" for part in value.parts)
    return value if type(value) is str else ""


def _included(traits: Traits, text: Any, folder: str, file: Workflow) -> Iterator[tuple[str, str]]:
    for pattern in traits.includes(text) if traits.includes and type(text) is str else ():
        yield from ((path, folder) for path in _matching(folder, pattern, file))


def _matching(folder: str, pattern: str, file: Workflow) -> list[str]:
    path = os.path.normpath(os.path.join(folder, pattern))
    if "*" not in pattern:
        return [path] if pattern else []
    if os.path.basename(pattern) == "*" and not os.path.dirname(pattern).strip("*/"):
        return []  # It could be any file at all.
    from fnmatch import fnmatchcase
    from glob import escape, glob

    escaped = "*".join(map(escape, path.split("*")))
    return sorted({*glob(escaped), *(each for each in file.texts if fnmatchcase(each, escaped))})


def _text_of(path: str, file: Workflow) -> str | None:
    if path in file.texts:
        return file.texts[path]
    try:
        return read_source(path).text.replace("\r\n", "\n").replace("\r", "\n") if os.path.isfile(path) else None
    except WorkflowError:  # The step that reads it will say what is wrong.
        return None
