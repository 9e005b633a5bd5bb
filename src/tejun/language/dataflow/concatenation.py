"""Finds what the author wrote in a path or URL that was put together by `+`, `variables` or `set`.

Nothing is carried along with a value. Each definition that it may have come from is worked out again, and the one that
gives the same text tells its pieces. So a resume and a Temporal worker find the same as the first run.
"""

import ast
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tejun.language.expressions.parser import Expression, Template, path_of, reads_of
from tejun.language.model import Workflow

from .value_sources import definitions, is_url_quoted, writes_parameters, written_text

TextOf = Callable[[Expression], str | None]
"""An expression's text now, if it has one."""


class Piece(NamedTuple):
    """What the author wrote or chose, or else the value of the expression `source`."""

    text: str
    source: str = ""
    is_encoded: bool = False
    has_secret: bool = False


def parts_of(parsed: Any) -> tuple[Any, ...]:
    return parsed.parts if isinstance(parsed, Template) else (parsed,)


def free_parts(parsed: Any) -> Iterator[tuple[int, Expression]]:
    """The values in a text that are the author's choice, by index: one that leads, and any that names parameters."""
    for index, part in enumerate(parts_of(parsed)):
        if isinstance(part, Expression) and (index == 0 or writes_parameters(part)):
            yield index, part


def piece_of(index: int, part: str | Expression, text: str, workflow: Workflow) -> Piece:
    if isinstance(part, str) or index == 0 or (text[:1] in ("?", "&") and writes_parameters(part)):
        return Piece(text)
    return Piece(text, f"${{{part.text.strip()}}}", ("%" in text or "+" in text) and is_url_quoted(part, workflow))


def joins_behind(expression: Expression, workflow: Workflow) -> Iterator[Template]:
    """Each way in which its value may have been put together."""
    pending, seen = [expression], set[tuple[Any, ...]]()
    while pending:
        expression = pending.pop()
        match expression.tree:
            case ast.IfExp(_, then, otherwise):
                pending += _within(expression, then), _within(expression, otherwise)
            case ast.BinOp(_, ast.Add(), _) if any(map(written_text, terms := _terms(expression.tree))):
                yield Template(tuple(written_text(term) or _within(expression, term) for term in terms))
            case tree if (path := path_of(tree)) and path not in seen and path[0] not in ("initial_input", "env"):
                seen.add(path)
                found = list(definitions(path, workflow))
                pending += (each for each in found if isinstance(each, Expression))
                yield from (each for each in found if isinstance(each, Template))


def all_joins_behind(parsed: Any, workflow: Workflow) -> Iterator[Template]:
    """Those behind the free values of a text, and behind theirs."""
    pending, seen = [parsed], set[str]()
    while pending:
        for _, part in free_parts(pending.pop()):
            if part.text not in seen:
                seen.add(part.text)
                pending += (joins := list(joins_behind(part, workflow)))
                yield from joins


def traced(
    expression: Expression, text: str, workflow: Workflow, text_of: TextOf, above: tuple[str, ...] = ()
) -> list[Piece]:
    """The pieces of its value `text`, which is one piece if no definition gives it."""
    for join in () if expression.text in above else joins_behind(expression, workflow):
        texts = [part if isinstance(part, str) else text_of(part) for part in join.parts]
        known = [each for each in texts if each is not None]
        if len(known) == len(texts) and "".join(known) == text:
            pieces = []
            for index, (part, its_text) in enumerate(zip(join.parts, known, strict=True)):
                piece = piece_of(index, part, its_text, workflow)
                if isinstance(part, str) or piece.source:
                    pieces.append(piece)
                else:
                    pieces += traced(part, its_text, workflow, text_of, (*above, expression.text))
            return pieces
    return [Piece(text)]


def _terms(node: ast.expr) -> list[ast.expr]:
    return [*_terms(node.left), node.right] if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) else [node]


def _within(whole: Expression, node: ast.expr) -> Expression:
    return whole._replace(text=ast.unparse(node), tree=node, reads=tuple(reads_of(node)))
