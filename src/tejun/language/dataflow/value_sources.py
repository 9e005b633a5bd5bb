"""What a workflow's text tells of where a value comes from."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from tejun.language.expressions.parser import Expression, expressions_in
from tejun.language.model import Workflow


def definitions(path: tuple[Any, ...], workflow: Workflow) -> Iterator[Any]:
    """The parsed values that `variables` and `set` steps give to what is read as `path`."""
    name, *keys = path
    found = [(workflow.variables[name], keys)] if name in workflow.variables else []
    for step in workflow.all_steps.values():
        if step.traits.sets_variables:
            found += [(step.inputs.get(key), keys) for key, variable in step.outputs.items() if variable == name]
            if path[:3] == ("steps", step.id, "outputs"):
                found.append((step.inputs, keys[2:]))
        if step.foreach is not None and name == step.item_name:
            found += [(each, keys) for each in (step.foreach if type(step.foreach) is list else [step.foreach])]
    for value, below in found:
        for key in below:
            value = value.get(key) if type(value) is dict else value
        yield value


def is_url_quoted(expression: Expression, workflow: Workflow) -> bool:
    """Whether `url_quote` went into its value, here or where the variables that it reads were set."""
    pending, seen = [expression], set[tuple[Any, ...]]()
    while pending:
        expression = pending.pop()
        if "url_quote" in expression.text and any(map(calls_url_quote, ast.walk(expression.tree))):
            return True
        for path in set(expression.reads) - seen:
            seen.add(path)
            pending += expressions_in(list(definitions(path, workflow)))
    return False


def calls_url_quote(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "url_quote"


def operands(node: ast.expr) -> list[ast.expr]:
    """What may end up side by side in an expression's text: the terms of its `+`, in each branch of its `if`."""
    match node:
        case ast.BinOp(left, ast.Add(), right) | ast.IfExp(_, left, right):
            return operands(left) + operands(right)
    return [node]


def written_text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def writes_parameters(expression: Expression) -> bool:
    """As `${"&all=1" if everything else ""}` does, where the `&` is the author's."""
    return any(re.match(r"[?&]\w", written_text(each) or "") for each in operands(expression.tree))
