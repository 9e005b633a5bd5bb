"""Turns a plain JavaScript expression into one of ours, or raises `NotPlain`."""

import re
from typing import Protocol

from tejun.importers.escaping import member
from tejun.importers.names import Names

from .js_parser import NotPlain, Tree, parse
from .terms import (
    AND,
    ATOM,
    CHOICE,
    OR,
    PRODUCT,
    SUM,
    Term,
    as_number,
    as_text,
    call,
    compared,
    constant,
    list_of,
    map_of,
    negated,
    operation,
    ordered,
    strictly_compared,
    text_of,
    truthy,
)

ITEM, ITEMS = "item", "items"
"""The types of n8n's `{json: ...}` wrappers. The code of such a term gives the bare map, or a list of those."""

MAX_NESTING = 60

_TEXT_METHODS = {
    ("toLowerCase", 0): ("lower", "string"),
    ("toUpperCase", 0): ("upper", "string"),
    ("trim", 0): ("trim", "string"),
    ("urlEncode", 0): ("url_quote", "string"),
    ("parseJson", 0): ("from_json", "any"),
    ("toJsonString", 0): ("to_json", "string"),
    ("toNumber", 0): ("number", "number"),
    ("startsWith", 1): ("starts_with", "boolean"),
    ("endsWith", 1): ("ends_with", "boolean"),
    ("join", 1): ("join", "string"),
}
_FUNCTIONS = {
    "encodeURIComponent": ("url_quote", "string"),
    "JSON.parse": ("from_json", "any"),
    "JSON.stringify": ("to_json", "string"),
    "Object.keys": ("keys", "array"),
    "Object.values": ("values", "array"),
}


class NameResolver(Protocol):
    """What n8n's own names mean at one node. A `node` of None is the node's input."""

    def item(self, node: str | None) -> Term: ...
    def items(self, node: str | None) -> Term: ...
    def item_by_position(self, node: str) -> Term: ...
    def loop_state(self, node: str, key: str) -> Term: ...
    def variable(self, name: str) -> Term: ...
    def fact(self, name: str) -> Term: ...
    def bare(self, item: Term) -> Term: ...


def translate(source: str, resolver: NameResolver) -> Term:
    return _Translation(resolver).value(parse(source))


def _dotted(tree: Tree) -> str:
    match tree:
        case ("name", name):
            return str(name)
        case ("member", ("name", name), ("constant", str(key)), _):
            return f"{name}.{key}"
    return ""


class _Translation:
    def __init__(self, resolver: NameResolver) -> None:
        self._around = resolver
        self._locals: dict[str, Term] = {}
        self._nesting = 0

    def value(self, tree: Tree) -> Term:
        term = self._term(tree)
        if term.type in (ITEM, ITEMS):
            raise NotPlain
        return self._around.bare(term)

    def _term(self, tree: Tree) -> Term:
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise NotPlain
        term = self._of_n8n(tree) or self._of_javascript(tree)
        self._nesting -= 1
        return term

    def _of_n8n(self, tree: Tree) -> Term | None:
        around = self._around
        match tree:
            case ("name", "$json" | "$data"):
                return around.item(None)._replace(type="object")
            case ("member", ("name", "$env" | "$vars"), ("constant", str(name)), _):
                return around.variable(name)
            case ("name", "$itemIndex" | "$runIndex") | ("member", ("name", "$execution" | "$workflow"), _, _):
                return around.fact(_dotted(tree))
            case ("member", ("member", owner, ("constant", "context"), _), ("constant", str(key)), _) if (
                node := _node_named(owner)
            ):
                return around.loop_state(node, key)
            case (
                "member",
                ("member", ("name", "$node"), ("constant", str(node)), _),
                ("constant", "json" | "data"),
                _,
            ):
                return around.item_by_position(node)._replace(type="object")
            case ("member", owner, ("constant", "item"), _) if _is_source(owner):
                return around.item(_node_named(owner))
            case ("call", ("member", owner, ("constant", "all" | "first" | "last" as which), _), []) if _is_source(
                owner
            ):
                items = around.items(_node_named(owner))
                return items if which == "all" else _element(items, 0 if which == "first" else -1)
            case ("call", ("name", "$items"), [("constant", str(node))]):
                return around.items(node)
        return None

    def _of_javascript(self, tree: Tree) -> Term:
        match tree:
            case ("constant", value):
                return constant(value)
            case ("name", name) if name in self._locals:
                return self._locals[name]
            case ("text", parts):
                return text_of(map(self.value, parts))
            case ("array", elements):
                return list_of([self.value(each) for each in elements])
            case ("object", entries):
                return map_of({key: self.value(each) for key, each in entries})
            case ("member", owner, key, is_optional):
                return self._member(self._term(owner), self.value(key), is_optional)
            case ("call", function, arguments) if _dotted(function).partition(".")[0] not in self._locals and (
                term := self._function(_dotted(function), arguments)
            ):
                return term
            case ("call", ("member", owner, ("constant", str(name)), False), arguments):
                return self._method(owner, name, arguments)
            case ("unary", "!", operand):
                return negated(truthy(self.value(operand)))
            case ("unary", "-", ("constant", int(number) | float(number))):
                return constant(-number)
            case ("binary", operator, left, right):
                return _binary(operator, self.value(left), self.value(right))
            case ("choice", test, then, otherwise):
                first, second = self.value(then).or_else(), self.value(otherwise).or_else()
                code = f"{first.at(OR)} if {truthy(self.value(test)).at(OR)} else {second.code}"
                return Term(code, _common_type(first, second), CHOICE)
        raise NotPlain

    def _member(self, owner: Term, key: Term, is_optional: bool) -> Term:
        if owner.type == ITEM and key.value == "json":
            return owner._replace(type="object")
        if key.value == "length" and owner.type != "object" and not is_optional:
            size = call("len", owner, type="number")
            if owner.type != "any":
                return size
            return size._replace(code=f"default({owner.at(ATOM)}.length, {size.code})")  # A map may have such a key.
        if owner.type == ITEMS and type(key.value) is int and key.value >= 0:
            return _element(owner, key.value)
        if owner.type in (ITEM, ITEMS) or key.value == "length" or (type(key.value) is int and key.value < 0):
            raise NotPlain
        if not key.is_constant:
            return Term(f"{owner.at(ATOM)}[{key.code}]", optional=True)
        if not isinstance(key.value, str | int) or (isinstance(key.value, str) and key.value.isdecimal()):
            raise NotPlain
        known = (owner.fields or {}).get(str(key.value))
        return Term(member(owner.at(ATOM), key.value), known or "any", optional=owner.optional or not known)

    def _function(self, name: str, trees: list[Tree]) -> Term | None:
        match name, trees:
            case _, [only] if name in _FUNCTIONS:
                function, type = _FUNCTIONS[name]
                return call(function, self.value(only), type=type)
            case "JSON.stringify", [only, ("constant", None), ("constant", int(indent))]:
                return call("to_json", self.value(only), constant(indent), type="string")
            case "String", [only]:
                return as_text(self.value(only))
            case "Math.abs", [only]:
                return call("abs", as_number(self.value(only)), type="number")
            case (("Math.min" | "Math.max"), [_, _, *_]):
                return call(name[5:], *(as_number(self.value(each)) for each in trees), type="number")
            case "$if", [test, then, otherwise]:
                return self._term(("choice", test, then, otherwise))
        return None

    def _method(self, tree: Tree, name: str, trees: list[Tree]) -> Term:
        match name, trees:
            case (("map" | "filter"), [("arrow", parameter, body)]):
                return self._comprehension(self._term(tree), name, parameter, body)
        owner, arguments = self.value(tree), [self.value(each) for each in trees]
        if found := _TEXT_METHODS.get((name, len(arguments))):
            return call(found[0], owner, *arguments, type=found[1])
        match name, [each.value for each in arguments]:
            case "toString", []:
                return as_text(owner)
            case (("isEmpty" | "isNotEmpty"), []):
                # n8n answers these for a missing value too.
                return compared(owner.or_else(""), "in" if name == "isEmpty" else "not in", constant(["", 0, [], {}]))
            case "includes", [_]:
                return compared(arguments[0], "in", owner)
            case "split", [str(separator)] if separator:
                return call("split", owner, *arguments, type="array")
            case "replaceAll", [str(old), str(new)] if old and "$" not in new:
                return call("replace", owner, *arguments, type="string")
            case "slice", [int(start), *rest] if len(rest) < 2 and all(type(each) is int for each in rest):
                code = f"{owner.at(ATOM)}[{start or ''}:{rest[0] if rest else ''}]"
                return Term(code, owner.type, optional=owner.optional)
            case (("first" | "last"), []):
                return Term(f"{owner.at(ATOM)}[{0 if name == 'first' else -1}]", optional=True)
        raise NotPlain

    def _comprehension(self, source: Term, method: str, parameter: str, body: Tree) -> Term:
        outer = self._locals
        # The trailing `_` keeps the name from hiding a step's variable, none of which ends so.
        name = Names(each.code[:-1] for each in outer.values()).claim(parameter, "each") + "_"
        element = Term(name, ITEM if source.type == ITEMS else "any", fields=source.fields)
        self._locals = outer | {parameter: element}
        result = self.value(body)
        self._locals = outer
        loop = f"for {name} in {source.at(OR)}"
        if method == "map":
            return Term(f"[{result.or_else().code} {loop}]", "array", optional=source.optional)
        code = f"[{name} {loop} if {truthy(result).at(OR)}]"
        return Term(code, ITEMS if source.type == ITEMS else "array", optional=source.optional, fields=source.fields)


def _node_named(tree: Tree) -> str | None:
    match tree:
        case ("call", ("name", "$"), [("constant", str(name))]):
            return name
        case ("member", ("name", "$node"), ("constant", str(name)), _):
            return name
    return None


def _is_source(tree: Tree) -> bool:
    return tree == ("name", "$input") or (tree[0] == "call" and _node_named(tree) is not None)


def _element(items: Term, position: int) -> Term:
    return Term(f"{items.at(ATOM)}[{position}]", ITEM, optional=position > 0, fields=items.fields)


def _common_type(first: Term, second: Term) -> str:
    return first.type if first.type == second.type else "any"


def _binary(operator: str, left: Term, right: Term) -> Term:
    types = {left.type, right.type}
    if operator in ("??", "||") and re.fullmatch(r"(env|secrets)\.\w+", left.code):
        left = left._replace(optional=True)
    match operator:
        case "??":
            return Term(f"default({left.code}, {right.code})", _common_type(left, right), optional=right.optional)
        case "||" | "&&":
            word, level = ("or", OR) if operator == "||" else ("and", AND)
            return operation(
                left.or_else(), word, right.or_else(), level, _common_type(left.or_else(), right.or_else())
            )
        case "+" if "string" in types:
            return text_of([left, right])
        case "+" | "-":
            if operator == "-":
                left, right = as_number(left), as_number(right)
            result = operation(left, operator, right, SUM, _common_type(left, right))
            is_numeric = "number" in (left.type, right.type)
            # Two fractions may make a whole number, which `number` keeps from being written 3.0.
            is_at_risk = is_numeric and int not in (type(left.value), type(right.value))
            return call("number", result, type="number") if is_at_risk else result
        case "*" | "/":
            # Without `number`, 10 / 2 would be written 5.0.
            return call("number", operation(as_number(left), operator, as_number(right), PRODUCT, ""), type="number")
        case "<" | "<=" | ">" | ">=" if "number" in types:
            return ordered(left, operator, right)
        case "===" | "!==" if strict := strictly_compared(left, operator, right):
            return strict
        case "==" | "!=" | "===" | "!==" if _compares_alike(operator, left, right):
            return compared(left.or_else(), operator[:2], right.or_else())
    raise NotPlain


def _compares_alike(operator: str, left: Term, right: Term) -> bool:
    """Our `==` converts only text that spells a number, and does not tell null from undefined."""
    values = [left.value, right.value]
    if len(operator) == 3:
        return None not in values
    is_word = any(isinstance(value, str) and value[:1].isalpha() for value in values)
    return None in values or is_word or left.type == right.type != "any"
