"""Expressions that read a secret travel unevaluated, and are finished on the task's side.

So neither a secret nor anything computed from one reaches a journal or a history as an input.
"""

from collections.abc import Callable
from typing import Any

from tejun.language import Position, Source, evaluate, to_text
from tejun.language.expressions.evaluation import join_text
from tejun.language.expressions.parser import parse_expression


class Sealed:
    """An expression's text, with the value of every name it reads except `secrets`."""

    def __init__(self, text: str, names: dict[str, Any]) -> None:
        self.text = text
        self.names = names

    def __repr__(self) -> str:
        return "${" + self.text + "}"


class SealedText:
    """Text of which some parts are `Sealed`."""

    def __init__(self, parts: list[str | Sealed]) -> None:
        self.parts = parts

    def __repr__(self) -> str:
        return "".join(map(str, self.parts))


def join_sealed(parts: list[Any]) -> Any:
    if not any(isinstance(part, Sealed) for part in parts):
        return join_text(parts)
    return SealedText([part if isinstance(part, Sealed) else to_text(part) for part in parts])


def unseal(value: Any, secret: Callable[[str], str | None], derived: Callable[[Any, str], None]) -> Any:
    """Finish the sealed parts of `value`.

    `derived` is told each value that a secret went into, and its expression if that reads nothing but secrets.
    """
    if isinstance(value, Sealed):
        expression = parse_expression(value.text, Position(Source("")))
        named = {path[1]: secret(path[1]) for path in expression.reads if path[0] == "secrets"}
        secrets = {name: text for name, text in named.items() if text is not None}
        result = evaluate(expression, (value.names | {"secrets": secrets}).__getitem__)
        if secrets:
            derived(result, "" if value.names else repr(value))
        return result
    if isinstance(value, SealedText):
        return join_text(unseal(value.parts, secret, derived))
    if type(value) is dict:
        return {key: unseal(each, secret, derived) for key, each in value.items()}
    if type(value) is list:
        return [unseal(each, secret, derived) for each in value]
    return value
