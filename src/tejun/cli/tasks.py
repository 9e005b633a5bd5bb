"""List the tasks that steps can call, or describe one: its inputs, its outputs and what it does.

Examples:
  tejun tasks
  tejun tasks http
  tejun tasks --tasks tasks.py --markdown > TASKS.md
"""

import argparse
import re
import sys
from collections.abc import Mapping
from textwrap import fill, wrap
from typing import Any

from tejun.console.summary import paragraphs
from tejun.console.text import Style, indented, one_line, printable, table, terminal_width, width_of
from tejun.language import WorkflowError, suggest, to_json
from tejun.tasks.catalog import Catalog
from tejun.tasks.definition import Field, Task

from .options import add_tasks_option
from .output import SUCCEEDED, say

Row = tuple[str, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the task to describe")
    parser.add_argument("--markdown", action="store_true", help="describe the task, or every task, in Markdown")
    add_tasks_option(parser)


def main(args: argparse.Namespace) -> int:
    catalog = Catalog(tasks=args.tasks)
    if catalog.problems:
        raise WorkflowError(catalog.problems)
    tasks = [_find(catalog, args.name)] if args.name else _all(catalog)
    style = Style(sys.stdout)
    if args.markdown:
        print(printable(paragraphs(*map(_markdown, tasks))))
    elif args.name:
        print(_page(tasks[0], style))
    else:
        print(_listing(tasks, style))
    return SUCCEEDED


def _find(catalog: Catalog, name: str) -> Task:
    try:
        task = catalog.find(name)
    except Exception as error:
        raise WorkflowError(f'the task "{name}" failed to import: {type(error).__name__}: {error}') from None
    if task is None:
        hint = suggest(name, catalog.names()) or "`tejun tasks` lists them; give your own with --tasks"
        raise WorkflowError(f'no task is named "{name}"\nhint: {hint}')
    return task


def _all(catalog: Catalog) -> list[Task]:
    tasks = []
    for name in catalog.names():
        try:
            tasks.append(_find(catalog, name))
        except WorkflowError as error:  # One broken plugin must not hide the other tasks.
            say(f"warning: {error}")
    return tasks


def _listing(tasks: list[Task], style: Style) -> str:
    room = terminal_width() - max(width_of(task.name) for task in tasks) - 3
    rows = []
    for task in tasks:
        first, *rest = wrap(one_line(task.description.partition("\n\n")[0]), max(room, 30)) or [""]
        rows += [(style.paint(one_line(task.name), "bold"), first), *(("", line) for line in rest)]
    return "\n".join(table(rows))


def _refilled(paragraph: str) -> str:
    """Prose is fitted to the terminal; a list or an example keeps its lines."""
    is_prose = not re.search(r"(?m)^[\s*>|-]", paragraph)
    return fill(paragraph, terminal_width() - 1, break_on_hyphens=False) if is_prose else paragraph


def _page(task: Task, style: Style) -> str:
    sections = [
        style.paint(one_line(task.name), "bold"),
        *map(_refilled, printable(task.description).split("\n\n")),
    ]
    for title, rows, remark in _sections(task):
        lines = [*table([one_line(cell) for cell in row] for row in rows), *filter(None, [remark])]
        sections.append(style.paint(f"{title}:", "bold") + "\n" + indented("\n".join(lines), "  "))
    return paragraphs(*sections)


def _markdown(task: Task) -> str:
    sections = [f"## `{task.name}`", task.description]
    for title, rows, remark in _sections(task):
        cells: list[Row] = [(title.removesuffix("s"), "Type", "Default", "Description")]
        cells += [(f"`{name}`", *rest) for name, *rest in rows]
        used = [number for number in range(4) if any(row[number] for row in cells[1:])]
        lines = ["| " + " | ".join(_escaped(row[number]) for number in used) + " |" for row in cells]
        lines.insert(1, "|---" * len(used) + "|")
        sections += ["\n".join(lines) if rows else "", remark and f"{title}: {remark}."]
    return paragraphs(*sections)


def _escaped(cell: str) -> str:
    return re.sub(r"[|<]", r"\\\g<0>", " ".join(cell.split()))


def _sections(task: Task) -> list[tuple[str, list[Row], str]]:
    """The inputs and the outputs: a title, a row for each, and a remark on what the rows leave out."""
    outputs: list[Row] = [(name, kind, "", about) for name, kind, _, about in _rows(task.outputs or {})]
    return [("Inputs", _rows(task.inputs), _other_inputs(task)), ("Outputs", outputs, _other_outputs(task))]


def _other_inputs(task: Task) -> str:
    if not task.inputs:
        return "any" if task.takes_any_input else "none"
    return "any others too" if task.takes_any_input and not (task.is_class or task.input_model) else ""


def _other_outputs(task: Task) -> str:
    if task.outputs is None:
        return "not declared"
    return "" if task.outputs else "none"


def _rows(fields: Mapping[str, Field]) -> list[Row]:
    rows: list[Row] = []
    for name, field in fields.items():
        kind = field.annotation if isinstance(field.annotation, str) else _type_of(field.schema)
        default = "" if field.default is None else to_json(field.default)
        rows.append((name, kind, "required" if field.required else default, field.description))
    return rows


def _type_of(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return " or ".join(map(to_json, schema["enum"]))
    if "anyOf" in schema:
        return " or ".join(map(_type_of, schema["anyOf"]))
    return f"array of {_type_of(schema['items'])}" if schema.get("items") else str(schema.get("type", "any"))
