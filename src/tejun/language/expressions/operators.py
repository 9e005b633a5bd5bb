"""What each operator does, by its symbol, in expressions and in templates."""

import operator
import re
from collections.abc import Callable
from typing import Any

from tejun.language.amounts import require_one_currency
from tejun.language.numbers import calculate, how_to_read, is_number, read_number
from tejun.language.values import describe

from .comparison import comparable, contains, equal

Operation = Callable[[Any, Any], Any]

# What a column of numbers may hold, and `*` must not repeat as text: nothing, `n/a`, or a figure such as `12 kg`.
_CELL = r"(?i)\A(|#?n/?a|nan|null|none)\Z|\A\W*\d"

ARITHMETIC: dict[str, Operation] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
ORDER: dict[str, Operation] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TESTS: dict[str, Operation] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda part, whole: contains(whole, part),
    "not in": lambda part, whole: not contains(whole, part),
}


def operands(symbol: str, left: Any, right: Any) -> tuple[Any, Any]:
    """The two sides of an arithmetic operator, with text read as a number. `+` between two texts joins them."""
    texts = isinstance(left, str) + isinstance(right, str)
    if not texts or (symbol == "+" and texts == 2):
        return left, right
    first, second = (read_number(each) if isinstance(each, str) else each for each in (left, right))
    if is_number(first) and is_number(second):
        require_one_currency([left, right] if texts == 2 else [])
        return first, second
    if symbol == "*" and any(isinstance(each, str) and re.search(_CELL, each) for each in (left, right)):
        raise misfit(symbol, left, right)
    return left, right


def apply(symbol: str, left: Any, right: Any) -> Any:
    """Apply an operator. For arithmetic, pass what `operands` gives."""
    try:
        if symbol in ARITHMETIC:
            return calculate(ARITHMETIC[symbol], left, right)
        if symbol in ORDER:
            return ORDER[symbol](*comparable(left, right))
        return _TESTS[symbol](left, right)
    except TypeError:
        raise misfit(symbol, left, right) from None


def misfit(symbol: str, left: Any, right: Any) -> TypeError:
    texts = [each for each in (left, right) if isinstance(each, str)]
    advice = next(filter(None, map(how_to_read, texts)), "")
    if not advice and len(texts) == 1 and left is not None and right is not None:
        advice = "; convert one with number() or str()"
    return TypeError(f"`{symbol}` does not work on {describe(left)} and {describe(right)}{advice}")


def signed(symbol: str, value: Any) -> Any:
    number: Any = read_number(value) if isinstance(value, str) else value
    try:
        return -number if symbol == "-" else +number
    except TypeError:
        raise TypeError(f"a sign needs a number, not {describe(value)}{how_to_read(value)}") from None
