"""The rule `unconfined-value`: a path or URL that is put together before it reaches its input."""

import ast
from collections.abc import Iterator
from typing import Any

from tejun.language import Diagnostic, Expression, Step, Workflow, expressions_in
from tejun.language.expressions import Template, path_of, reads_of
from tejun.language.origins import calls_url_quote, definitions, operands, writes_parameters, written_text
from tejun.tasks.traits import Traits

_NOT_DATA = ("env", "secrets", "run", "index")


def check_places(step: Step, traits: Traits, workflow: Workflow) -> Iterator[Diagnostic]:
    for name in traits.places:
        for expression in _free(step.inputs.get(name)):
            if _joins_data(expression, workflow, set()):
                kind = "URL" if name in traits.urls else "path"
                message = f"this {kind} is put together before it reaches `{name}`, so a value can lead it elsewhere"
                example = "https://api.example/users/${id}" if kind == "URL" else "inbox/${id}.txt"
                hint = f"write the text around the value here, as in `{name}: {example}`"
                yield Diagnostic(expression.at, "unconfined-value", message, hint, severity="warning")


def _free(parsed: Any) -> Iterator[Expression]:
    """The expressions that a run takes for the author's own choice."""
    if isinstance(parsed, Template):
        yield from _free(parsed.parts[0])
        yield from filter(writes_parameters, expressions_in(list(parsed.parts[1:])))
    elif isinstance(parsed, Expression):
        yield parsed
    elif isinstance(parsed, dict | list):
        for each in parsed.values() if isinstance(parsed, dict) else parsed:
            yield from _free(each)


def _joins_data(parsed: Any, workflow: Workflow, seen: set[tuple[Any, ...]]) -> bool:
    """Whether data follows other text in this value, or in a variable that it starts with."""
    if isinstance(parsed, Template):
        later = (each.tree for each in expressions_in(list(parsed.parts[1:])))
        return any(_is_data(each, workflow) for each in later) or _joins_data(parsed.parts[0], workflow, seen)
    if not isinstance(parsed, Expression):
        return False
    terms = operands(parsed.tree)
    sums = (node for node in ast.walk(parsed.tree) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add))
    if any(map(written_text, terms)) and any(node.right in terms and _is_data(node.right, workflow) for node in sums):
        return True
    unseen = {path for path in map(path_of, terms) if path} - seen
    seen |= unseen
    return any(_joins_data(each, workflow, seen) for path in unseen for each in definitions(path, workflow))


def _is_data(node: ast.expr, workflow: Workflow) -> bool:
    def is_fixed(path: tuple[Any, ...]) -> bool:
        values = list(definitions(path, workflow))
        return path[0] in _NOT_DATA or (bool(values) and not any(expressions_in(values)))

    return not calls_url_quote(node) and not all(map(is_fixed, reads_of(node)))
