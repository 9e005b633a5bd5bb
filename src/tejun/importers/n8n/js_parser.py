"""Parses the plain part of JavaScript's expressions into tuples, whose first element names the construct."""

import re
from collections.abc import Callable
from typing import Any

from tejun.importers.escaping import Code

Tree = tuple[Any, ...]

MAX_TOKENS = 400
MAX_DEPTH = 12

_TOKEN = re.compile(
    r"""\s*+((?:0|[1-9]\d{0,14})(?:\.\d+)?(?![\w.])|(?:[^\W\d]|\$)[\w$]*"""
    r"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
    r"""|===|!==|\.\.\.|\?\.(?!\d)|\?\?|=>|[=!<>]=|&&|\|\||\+\+|--|\S)"""
)
_BINDING = {"??": 1, "||": 1, "&&": 2, "==": 3, "!=": 3, "===": 3, "!==": 3, "<": 4, "<=": 4, ">": 4, ">=": 4}
_BINDING |= {"+": 5, "-": 5, "*": 6, "/": 6}
_WORDS = {"true": True, "false": False, "null": None, "undefined": None}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class NotPlain(Exception):
    """The expression has no equal among ours, and stays JavaScript."""


def template_parts(text: str) -> list[str]:
    """The literal parts of a parameter that starts with `=`, and what stands in `{{ }}` as `Code`."""
    parts: list[str] = []
    position = 1
    while (start := text.find("{{", position)) >= 0 and (end := text.find("}}", start + 2)) >= 0:
        parts += [text[position:start], Code(text[start + 2 : end].strip().rstrip(";"))]
        position = end + 2
    return [part for part in (*parts, text[position:]) if part]


def parse(source: str) -> Tree:
    parser = _JsParser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


class _JsParser:
    def __init__(self, source: str) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(source.strip()))]
        self._depth = 0
        if len(self._tokens) > MAX_TOKENS:
            raise NotPlain

    def expression(self) -> Tree:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise NotPlain
        tree = self._binary(0)
        if tree[0] == "name" and self._accept("=>"):
            if self._tokens[-1] == "{":
                raise NotPlain
            tree = ("arrow", tree[1], self.expression())
        elif self._accept("?"):
            then = self.expression()
            self.expect(":")
            tree = ("choice", tree, then, self.expression())
        self._depth -= 1
        return tree

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise NotPlain

    def _accept(self, token: str) -> bool:
        found = self._tokens[-1] == token
        if found and token:
            self._tokens.pop()
        return found

    def _next(self) -> str:
        if not self._tokens[-1]:
            raise NotPlain
        return self._tokens.pop()

    def _binary(self, above: int) -> Tree:
        tree = self._unary()
        while _BINDING.get(self._tokens[-1], 0) > above:
            operator = self._next()
            tree = ("binary", operator, tree, self._binary(_BINDING[operator]))
        return tree

    def _unary(self) -> Tree:
        if self._tokens[-1] in ("!", "-"):
            return ("unary", self._next(), self._unary())
        tree = self._primary()
        while True:
            is_optional = self._accept("?.")
            if self._accept("["):
                tree = ("member", tree, self.expression(), is_optional)
                self.expect("]")
            elif is_optional or self._accept("."):
                tree = ("member", tree, ("constant", self._name()), is_optional)
            elif self._accept("("):
                tree = ("call", tree, self._until(")", self.expression))
            else:
                return tree

    def _primary(self) -> Tree:
        token = self._tokens[-1]
        if self._accept("("):
            tree = self.expression()
            self.expect(")")
            return tree
        if self._accept("["):
            return ("array", self._until("]", self.expression))
        if self._accept("{"):
            return ("object", self._until("}", self._entry))
        if token[:1] == "`" and len(token) > 1:
            pieces = re.split(r"(?<!\\)\$\{([^{}`]*)\}", self._next()[1:-1])
            if any("${" in piece for piece in pieces):
                raise NotPlain
            return ("text", [parse(each) if n % 2 else ("constant", _unescaped(each)) for n, each in enumerate(pieces)])
        if token[:1] in ("'", '"') and len(token) > 1:
            return ("constant", _unescaped(self._next()[1:-1]))
        if re.fullmatch(r"[\d.]*\d", token, re.ASCII):
            number = float(self._next())
            return ("constant", int(number) if number.is_integer() else number)
        name = self._name()
        return ("constant", _WORDS[name]) if name in _WORDS else ("name", name)

    def _entry(self) -> tuple[str, Tree]:
        key = self._primary()
        self.expect(":")
        if key[0] not in ("name", "constant") or not isinstance(key[1], str):
            raise NotPlain
        return key[1], self.expression()

    def _name(self) -> str:
        if not re.fullmatch(r"(?:[^\W\d]|\$)[\w$]*", self._tokens[-1]):
            raise NotPlain
        return self._next()

    def _until(self, end: str, element: Callable[[], Any]) -> list[Any]:
        elements = []
        while not self._accept(end):
            elements.append(element())
            if self._tokens[-1] != end:
                self.expect(",")
        return elements


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[1].isalnum() and found[1] not in _ESCAPES:
            raise NotPlain
        return _ESCAPES.get(found[1], found[1])

    return re.sub(r"\\(.)", character, text)
