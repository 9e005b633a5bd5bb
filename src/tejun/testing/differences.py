"""Where two values differ, and how to show that for long texts."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from tejun.language import jsonable, suggest, to_json
from tejun.language.expressions.comparison import equal
from tejun.language.numbers import is_number
from tejun.language.values import fields_of

MAX_DIFF_LINES = 30
WIDTH = 120

Where = tuple[Any, ...]
ABSENT = object()


class Difference(NamedTuple):
    where: Where
    expected: Any
    actual: Any
    hint: str = ""


def differences(expected: Any, actual: Any, where: Where, exact: bool) -> Iterator[Difference]:
    if isinstance(expected, dict) and not isinstance(actual, Mapping):
        actual = fields_of(actual) or actual
    if isinstance(expected, dict) and isinstance(actual, Mapping):
        for key, each in expected.items():
            if key in actual:
                yield from differences(each, actual[key], (*where, key), exact)
            else:
                yield Difference((*where, key), each, ABSENT, suggest(key, list(actual)[:1000], "keys"))
        for key in actual if exact else ():
            if key not in expected:
                yield Difference((*where, key), ABSENT, actual[key])
    elif isinstance(expected, list | tuple) and isinstance(actual, list | tuple | range):
        if len(expected) != len(actual):
            yield Difference(where, expected, actual, f"its length is {len(actual)}, not {len(expected)}")
            return
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, (*where, index), exact)
    elif not _is_same(expected, actual):
        only_quotes = isinstance(expected, str) != isinstance(actual, str) and str(expected) == str(actual)
        yield Difference(where, expected, actual, "one is text and the other is not" if only_quotes else "")


def _is_same(expected: Any, actual: Any) -> bool:
    """True is not 1, NaN is NaN, and a decimal, a date or the like may be expected as its text."""
    if isinstance(expected, bool) != isinstance(actual, bool):
        return False
    if isinstance(expected, float) and isinstance(actual, float) and expected != expected:
        return actual != actual
    if is_number(expected) and is_number(actual):
        return equal(expected, actual)
    if isinstance(expected, str) and isinstance(actual, Decimal):
        return expected == str(actual)
    return (expected == actual) is True or (isinstance(expected, str) and expected == jsonable(actual))


def is_long_text(*values: Any) -> bool:
    texts = [value for value in values if isinstance(value, str)]
    return len(texts) == len(values) and any("\n" in text.rstrip() or len(text) > WIDTH / 2 for text in texts)


def text_diff(expected: str, actual: str) -> str:
    """The lines around the first change. Long ones are cut to where they part."""
    from difflib import unified_diff

    old, new = expected.split("\n"), actual.split("\n")
    first = common_length(old, new)
    column = common_length(old[first], new[first]) if first < min(len(old), len(new)) else 0
    window = slice(max(first - 2, 0), first + 1000)  # difflib takes quadratic time.
    lines = list(unified_diff(old[window], new[window], lineterm="", n=2))[3:]
    cut = column - 30 if column > WIDTH - 30 else 0
    parting = {*old[first : first + 1], *new[first : first + 1]}
    shown = []
    for line in lines[:MAX_DIFF_LINES]:
        sign, text = line[0], line[1:]
        text = "…" + text[cut:] if cut and text in parting else text
        text = text if len(text) <= WIDTH else text[:WIDTH] + "…"
        is_visible = sign == " " or (text and text == text.rstrip())
        shown.append("  ⋮" if sign == "@" else f"  {sign} {text if is_visible else to_json(text)}")
    return "\n".join(["- expected, + actual", *shown, *["  ⋮"] * (len(lines) > MAX_DIFF_LINES)])


def common_length(first: Any, second: Any) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))
