"""YAML that is valid, and does not mean what it seems to."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tejun.language import Diagnostic, Node, Workflow, convert, to_json

_BOOLEAN_WORDS = frozenset(
    spell(word) for word in ("yes", "no", "on", "off") for spell in (str.lower, str.title, str.upper)
)


def check_scalars(values: Node, schemas: Mapping[Any, Mapping[str, Any]]) -> list[Diagnostic]:
    """Look at each unquoted word in a map of values. `schemas` has the types declared for its keys."""
    found: list[Diagnostic] = []
    for name, node in values.value.items() if type(values.value) is dict else ():
        if type(node.value) is not str or node.raw in _BOOLEAN_WORDS:
            found += _scalars(node, schemas.get(name) or {})
    return found


def check_values(workflow: Workflow) -> Iterator[Diagnostic]:
    """The maps of values outside steps."""
    for key in ("variables", "outputs"):
        if key in workflow.node.value:
            yield from check_scalars(workflow.node.value[key], {})
    declared = {name: {"type": spec.type} for name, spec in (workflow.inputs or {}).items()}
    for trigger in workflow.triggers:
        if trigger.inputs:
            yield from check_scalars(trigger.node.find("inputs"), declared)
    for node in workflow.node.find("inputs").value.values() if workflow.inputs else ():
        if type(node.value) is dict and "default" in node.value and not {"type", "enum"} & node.value.keys():
            yield from _scalars(node.value["default"], {})
    for step in workflow.all_steps.values():
        if type(step.foreach) is list:
            yield from _scalars(step.node.find("foreach"), {})


def check_comments(workflow: Workflow) -> Iterator[Diagnostic]:
    """`text: hi #${tag}` ends at the `#`. A real comment has a space after it, or two before."""
    suspects = {
        (source, number)
        for source in (workflow.source, *workflow.included.values())
        for number, line in enumerate(source.lines if " #" in source.text else (), 1)
        if " #" in line and re.search(r"\S #\S|: #\$\{", line)
    }
    pending = [workflow.node] if suspects else []
    while pending:
        node = pending.pop()
        if type(node.value) in (dict, list):
            pending += node.value.values() if type(node.value) is dict else node.value
        elif node.raw is not None and node.at[:2] in suspects:
            yield from _cut_short(node)


def _cut_short(node: Node) -> Iterator[Diagnostic]:
    written = node.at.text[node.at.column - 1 :].strip()
    kept, rest = written[: len(node.raw or "")], written[len(node.raw or "") :]
    # What follows the `#` must look like data: an expression, or a lone tag or number after some words.
    is_data = re.match(r" ?#\S*\$\{", rest) or (re.search(r"\w \w|\}", kept) and re.fullmatch(r" #(\d+\b.*|\w+)", rest))
    if kept == node.raw and is_data:
        at = node.at.find("#", 0)
        message = "YAML reads the rest of this line as a comment"
        yield Diagnostic(at, "cut-at-comment", message, f"quote the value: {to_json(written)}", "warning")


def _scalars(node: Node, schema: Mapping[str, Any]) -> Iterator[Diagnostic]:
    value, raw = node.value, node.raw
    if type(value) is dict or type(value) is list:
        for key, child in value.items() if type(value) is dict else enumerate(value):
            if key != "enum":  # In a list of choices, `yes` and `no` are meant as text.
                yield from _scalars(child, schema.get("items") or {})
    elif raw in _BOOLEAN_WORDS and not (schema.get("type") or schema.get("anyOf")):
        hint = f'write {to_json(convert(raw, "boolean"))} for the boolean, or "{raw}" for the text'
        yield Diagnostic(node.at, "unquoted-boolean", f"`{raw}` is text here, not a boolean", hint, "warning")
