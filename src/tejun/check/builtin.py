"""What the built-in tasks would refuse, beyond what their signatures say."""

import ast
import os
import warnings
from collections.abc import Iterator

from tejun.language import SUFFIXES, Diagnostic, Position, Step, Workflow, suggest
from tejun.language.keys import LITERAL_CODE
from tejun.tasks.catalog import Catalog
from tejun.tasks.definition import Task

from .literal_code import check_literal_code
from .outline import Outline

_EITHER = {
    "shell": ("command", "script"),
    "python": ("code", "function"),
    "template": ("template", "file"),
    "llm": ("prompt", "messages"),
}


def check_builtin(step: Step, task: Task, outline: Outline, catalog: Catalog) -> Iterator[Diagnostic]:
    workflow, given = outline.workflow, step.inputs
    is_misplaced = step.config or given.keys() - task.inputs.keys()  # That has a finding of its own.
    if (names := _EITHER.get(step.module)) and given.keys().isdisjoint(names) and not is_misplaced:
        yield Diagnostic(step.at, "missing-input", f'{step.module} needs the input "{names[0]}" or "{names[1]}"')
    if step.module in LITERAL_CODE and (findings := list(check_literal_code(step, outline))):
        yield from findings
    elif step.module == "python" and type(given.get("code")) is str:
        yield from _python_syntax(step)
    elif step.module == "template" and type(given.get("file")) is str:
        yield from _file(given["file"], step.node.find("inputs", "file").at, workflow)
    for name, at in tools_of(step):
        yield from _tool(name, at, workflow, catalog)


def tools_of(step: Step) -> Iterator[tuple[str, Position]]:
    """Those of an `llm` step's tools that are written out."""
    if step.module == "llm" and type(tools := step.inputs.get("tools")) is list:
        for name, node in zip(tools, step.node.find("inputs", "tools").value, strict=True):
            if type(name) is str:
                yield name, node.at


def _tool(name: str, at: Position, workflow: Workflow, catalog: Catalog) -> Iterator[Diagnostic]:
    if name.lower().endswith(SUFFIXES):
        yield from _file(name, at, workflow)
    elif name == "approval":
        message = "a run cannot wait for an approval in the middle of a step, so it cannot be a tool"
        yield Diagnostic(at, "wrong-type", message, "have the model propose, and approve in a step after it")
    elif not catalog.problems and name not in (known := catalog.names()):
        hint = suggest(name, known) or "a tool is a task's name or a workflow file"
        yield Diagnostic(at, "unknown-task", f'no task is named "{name}"', hint)


def _file(written: str, at: Position, workflow: Workflow) -> Iterator[Diagnostic]:
    path = os.path.join(os.path.dirname(workflow.path), written)
    if not os.path.isfile(path):
        folder, name = os.path.split(path)
        hint = suggest(name, os.listdir(folder) if os.path.isdir(folder) else ())
        yield Diagnostic(at, "missing-file", f'there is no file "{written}"', hint or "it is relative to this file")


def _python_syntax(step: Step) -> Iterator[Diagnostic]:
    code = step.inputs["code"]
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        at = step.node.find("inputs", "code").at
        if text := (getattr(error, "text", None) or "").strip():
            at = at.find(text, code.count("\n") + 1)
        yield Diagnostic(at, "bad-code", f"this is not valid Python: {getattr(error, 'msg', error)}")
