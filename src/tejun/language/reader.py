"""Reads a map of nodes against its declared keys, collecting every problem instead of stopping at one."""

from collections.abc import Mapping
from typing import Any

from .diagnostics import Diagnostic, Position, suggest
from .document import Node
from .expressions.parser import Expression, ExpressionSyntaxError, expressions_in, parse_condition, parse_text
from .keys import Key
from .values import TYPES, convert, describe, to_json


class Reader:
    """Subclass it and add a `_read_<type>(node, key)` method for each further `Key.type`.

    Such a method returns the parsed value, or raises `ValueError` with the end of a sentence that starts
    with the key's name.
    """

    def __init__(self, problems: list[Diagnostic]) -> None:
        self.problems = problems
        self.expressions: list[Expression] = []

    def report(self, at: Position, rule: str, message: str, hint: str = "") -> None:
        self.problems.append(Diagnostic(at, rule, message, hint))

    def given(self, node: Node, keys: Mapping[str, Key], what: str) -> dict[str, Any]:
        """The parsed value of each key that the map gives. A key with a bad value is left out."""
        if type(node.value) is not dict:
            self.report(node.at, "wrong-type", f"{what} must be a map of keys, not {describe(node.value)}")
            return {}
        found = {}
        for name, child in node.value.items():
            key = keys.get(name)
            if key is None:
                if not str(name).startswith("x-"):
                    self.report(child.key_at, "unknown-key", f'{what} has no key "{name}"', self.hint(name, keys))
            elif child.value is None and not key.required and key.type not in ("value", "condition"):
                found[name] = key.default
            elif key.type == "map":
                found[name] = self.fields(child, key.keys or {}, name)
            else:
                try:
                    found[name] = self.read(child, key)
                except ValueError as error:
                    self.report(child.at, "wrong-type", f'"{name}" {error}')
        return found

    def fields(self, node: Node, keys: Mapping[str, Key], what: str) -> dict[str, Any]:
        """Like `given`, with defaults filled in and required keys insisted on."""
        for name, key in keys.items():
            if key.required and type(node.value) is dict and name not in node.value:
                self.report(node.at, "missing-key", f'{what} needs "{name}"', key.doc)
        return {name: key.default for name, key in keys.items()} | self.given(node, keys, what)

    def hint(self, name: object, keys: Mapping[str, Key]) -> str:
        return suggest(name, keys, "keys")

    def read(self, node: Node, key: Key) -> Any:
        if key.type == "string":
            value: Any = self.text(node)
        elif key.type not in TYPES:
            return getattr(self, "_read_" + key.type)(node, key)
        elif isinstance(node.value, str) and "${" in node.value:
            raise ValueError("takes a fixed value, not an expression")
        else:
            value = convert(node.plain(), key.type)
        if key.minimum is not None and value < key.minimum:
            raise ValueError(f"must be at least {key.minimum}, not {value}")
        if key.choices and (value := value.lower()) not in key.choices:
            raise ValueError(f"cannot be {to_json(value)}; {suggest(value, key.choices, 'choices')}")
        return value

    def text(self, node: Node) -> str:
        """Text as it was written: `1.10` stays "1.10"."""
        if type(node.value) is str:
            return node.value
        return str(convert(node.raw if node.value is not None and node.raw else node.plain(), "string"))

    def entries(self, node: Node) -> dict[str, Node]:
        if type(node.value) is not dict:
            raise ValueError(f"must be a map, not {describe(node.value)}")
        return {str(name): child for name, child in node.value.items()}

    def elements(self, node: Node) -> list[Node]:
        if type(node.value) is not list:
            raise ValueError(f"must be a list, each entry starting with `- `, not {describe(node.value)}")
        return list(node.value)

    def _read_data(self, node: Node, key: Key) -> Any:
        return node.plain()

    def _read_names(self, node: Node, key: Key) -> tuple[str, ...]:
        return tuple(map(self.text, node.value if type(node.value) is list else [node]))

    def _read_values(self, node: Node, key: Key) -> dict[str, Any]:
        return {name: self._read_value(child, key) for name, child in self.entries(node).items()}

    def _read_value(self, node: Node, key: Key) -> Any:
        value = node.value
        if type(value) is dict:
            return {name: self._read_value(child, key) for name, child in value.items()}
        if type(value) is list:
            return [self._read_value(child, key) for child in value]
        if type(value) is str and "${" in value:
            return self._parsed(parse_text, value, node.at)
        return node.written()

    def _read_condition(self, node: Node, key: Key) -> Expression | None:
        if node.value is None or type(node.value) in (dict, list):
            raise ValueError(f"must be a condition such as `count > 3`, not {describe(node.value)}")
        text = self.text(node)
        if text.lower() in ("true", "false", "yes", "no", "on", "off"):
            text = to_json(convert(text, "boolean"))
        parsed = self._parsed(parse_condition, text, node.at)
        return parsed if isinstance(parsed, Expression) else None

    def _parsed(self, parse: Any, text: str, at: Position) -> Any:
        try:
            parsed = parse(text, at)
        except ExpressionSyntaxError as error:
            self.report(at.find(error.fragment, text.count("\n") + 1), "expression", str(error), error.hint)
            return []  # Fit for any place, so that one slip gives one problem.
        self.expressions += [parsed] if type(parsed) is Expression else expressions_in(parsed)
        return parsed
