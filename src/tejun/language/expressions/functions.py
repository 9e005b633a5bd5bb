"""The functions that an expression may call. Each docstring is its entry in the manual."""

import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

from tejun.language.diagnostics import WorkflowError, suggest
from tejun.language.document import parse_data
from tejun.language.numbers import rounded, simplest, total
from tejun.language.values import convert, describe, is_true, numbers_in, to_json, to_text

from .comparison import extreme, ordered, unique
from .limits import MAX_CHARACTERS, MAX_ELEMENTS, check_pattern, check_size

FUNCTIONS: dict[str, Callable[..., Any]] = {}


class Unset(LookupError):
    """An expression read a name or key that has no value. `path` is the name and the keys after it.

    `missed` is the key and the map that lacks it. The nearest key is sought only when the message is shown,
    as `default()` may swallow a million of these.
    """

    def __init__(self, message: str, path: tuple[Any, ...] = (), missed: tuple[Any, Any] | None = None) -> None:
        self.message = message
        self.path = path
        self.missed = missed

    def __str__(self) -> str:
        hint = self.missed and suggest(*self.missed, "keys")
        return f"{self.message} ({hint})" if hint else self.message


def member(value: Any, key: Any) -> Any:
    """What `value.key` reads: a map's key, else an object's public attribute."""
    if isinstance(value, Mapping):
        if key in value:
            return value[key]
        raise Unset(f'has no key "{key}"', missed=(key, value))
    plain = value is None or type(value) in (str, bytes, list, tuple, int, float, bool)
    # Frames, code and modules would lead out of the data and into the interpreter.
    internal = type(value).__module__ == "builtins"
    if not (plain or internal or str(key).startswith("_")) and hasattr(value, str(key)):
        return getattr(value, key)
    hint = "; use len()" if plain and key in ("length", "size", "count") else ""
    raise Unset(f'is {describe(value)}, which has no "{key}"{hint}')


def _function(function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = function.__name__.lstrip("_")
    FUNCTIONS[function.__name__] = function
    return function


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise TypeError(f"a list is needed, not {describe(value)}")
    return value if isinstance(value, list) else list(value)


def _text(value: Any) -> str:
    return str(convert(value, "string"))


def _numeric(value: Any) -> Any:
    """A function that takes only numbers converts text, as every cell of a CSV file is."""
    return convert(value, "number") if isinstance(value, str | list | dict | None) else value


def _listed(values: tuple[Any, ...]) -> list[Any]:
    return as_list(values[0] if len(values) == 1 else values)


def _under(key: Any, elements: list[Any]) -> list[Any]:
    return elements if key is None else [member(each, key) for each in elements]


@_function
def _default(value: Any, fallback: Any) -> Any:
    """`value`, or `fallback` when that is unset or null."""
    return fallback if value is None else value


@_function
def _len(value: Any) -> int:
    """The number of characters, elements or keys."""
    if not hasattr(value, "__len__"):
        raise TypeError(f"{describe(value)} has no length")
    return len(value)


@_function
def _str(value: Any) -> str:
    """The value as it appears inside text."""
    return to_text(value)


@_function
def _int(value: Any) -> int:
    """A whole number, dropping any fraction."""
    return int(value if isinstance(value, bool) else convert(value, "number"))


@_function
def _float(value: Any) -> float:
    """A number with a decimal point."""
    return float(value if isinstance(value, bool) else convert(value, "number"))


@_function
def _number(value: Any) -> Any:
    """A number, whole if it has no fraction: `"5"` and `10 / 2` are both 5."""
    number = value if isinstance(value, bool) else convert(value, "number")
    if number == int(number):
        return int(number)
    return simplest(number) if isinstance(number, Decimal) else float(number)


@_function
def _bool(value: Any) -> bool:
    """Truth as in a condition: the texts `false`, `no`, `off`, `0`, `0.00` and "" are false."""
    return is_true(value)


@_function
def _abs(number: Any) -> Any:
    """The number without its sign."""
    return abs(_numeric(number))


@_function
def _round(number: Any, digits: int | None = None) -> Any:
    """The nearest number with that many decimals; a tie goes to the even one."""
    digits = None if digits is None else convert(digits, "integer")
    check_size(abs(digits or 0), 1000, "digits")
    return rounded(_numeric(number), digits)


@_function
def _min(*values: Any) -> Any:
    """The least of a list, or of several values, leaving out nulls and blanks."""
    return extreme(_listed(values), greatest=False)


@_function
def _max(*values: Any) -> Any:
    """The greatest of a list, or of several values, leaving out nulls and blanks."""
    return extreme(_listed(values), greatest=True)


@_function
def _sum(numbers: Any) -> Any:
    """The total of a list, leaving out nulls and blanks."""
    return total(numbers_in(as_list(numbers)))


@_function
def _any(values: Any) -> bool:
    """Whether some element is true."""
    return any(as_list(values))


@_function
def _all(values: Any) -> bool:
    """Whether every element is true."""
    return all(as_list(values))


@_function
def _sorted(values: Any, key: Any = None, reverse: bool = False) -> list[Any]:
    """The elements in order: numbers, text, then nulls and blanks; with `key`, maps in the order of that key."""
    elements = list(values) if isinstance(values, Mapping) else as_list(values)
    return ordered(elements, _under(key, elements), reverse=bool(reverse))


@_function
def _unique(values: Any, key: Any = None) -> list[Any]:
    """The elements without repeats, keeping the first; with `key`, one map for each value of that key."""
    elements = as_list(values)
    return unique(elements, _under(key, elements))


@_function
def _flatten(lists: Any) -> list[Any]:
    """The elements of the inner lists, one level up."""
    parts = [each if isinstance(each, list | tuple) else [each] for each in as_list(lists)]
    check_size(sum(map(len, parts)), MAX_ELEMENTS, "elements")
    return [each for part in parts for each in part]


@_function
def _range(*bounds: int) -> list[int]:
    """Whole numbers: `range(stop)`, `range(start, stop)` or `range(start, stop, step)`."""
    numbers = range(*(convert(bound, "integer") for bound in bounds))
    check_size(len(numbers[: MAX_ELEMENTS + 1]), MAX_ELEMENTS, "elements")
    return list(numbers)


@_function
def _enumerate(values: Any, start: int = 0) -> list[list[Any]]:
    """Pairs of position and element."""
    return [list(pair) for pair in enumerate(as_list(values), start)]


@_function
def _zip(*lists: Any) -> list[list[Any]]:
    """The lists' elements side by side, as far as the shortest goes."""
    return [list(row) for row in zip(*map(as_list, lists), strict=False)]


@_function
def _keys(map: Any) -> list[Any]:
    """A map's keys."""
    return list(convert(map, "object"))


@_function
def _values(map: Any) -> list[Any]:
    """A map's values."""
    return list(convert(map, "object").values())


@_function
def _join(values: Any, separator: str = "") -> str:
    """The elements as one text."""
    texts, size = [], 0
    for each in as_list(values):
        texts.append(to_text(each))
        size += len(texts[-1]) + len(separator)
        check_size(size, MAX_CHARACTERS, "characters")
    return _text(separator).join(texts)


@_function
def _split(text: Any, separator: str | None = None) -> list[str]:
    """The parts between separators, by default white space."""
    return _text(text).split(separator, MAX_ELEMENTS)  # One too many, which is then refused.


@_function
def _lower(text: Any) -> str:
    """In lower case."""
    return _text(text).lower()


@_function
def _upper(text: Any) -> str:
    """In upper case."""
    return _text(text).upper()


@_function
def _trim(text: Any, characters: str | None = None) -> str:
    """Without white space, or those characters, at either end."""
    return _text(text).strip(characters)


@_function
def _replace(text: Any, old: Any, new: Any) -> str:
    """With every `old` replaced by `new`."""
    whole, old, new = _text(text), _text(old), to_text(new)
    check_size(whole.count(old) * len(new), MAX_CHARACTERS, "characters")
    return whole.replace(old, new)


@_function
def _starts_with(text: Any, prefix: Any) -> bool:
    """Whether the text begins so."""
    return _text(text).startswith(_text(prefix))


@_function
def _ends_with(text: Any, suffix: Any) -> bool:
    """Whether the text ends so."""
    return _text(text).endswith(_text(suffix))


@_function
def _matches(text: Any, pattern: str) -> bool:
    """Whether the regular expression is found anywhere in the text."""
    check_pattern(pattern := _text(pattern))
    return re.search(pattern, _text(text)) is not None


@_function
def _format_date(date: Any, format: str = "%Y-%m-%d", timezone: str | None = None) -> str:
    """A date, Unix time or text (ISO 8601, as in mail and RSS, or in English), in a `strftime` format and time zone."""
    from .dates import format_date, zone_named

    if "%" not in _text(format):
        raise ValueError("the format has no % in it; write it as in %Y-%m-%d %H:%M")
    return format_date(date, format, zone_named(_text(timezone)) if timezone else None)


@_function
def _url_quote(text: Any) -> str:
    """Percent-encoded, to be one part of a URL."""
    from urllib.parse import quote

    return quote(_text(text), safe="")


@_function
def _to_json(value: Any, indent: int | None = None) -> str:
    """The value as JSON text."""
    check_size(indent or 0, 100, "spaces of indentation")
    return to_json(value, indent)


@_function
def _from_json(text: Any) -> Any:
    """The value that a JSON text holds."""
    try:
        return parse_data(_text(text), "json")
    except WorkflowError as error:
        problem = error.diagnostics[0]
        raise ValueError(f"{problem.message} at line {problem.at.line}, column {problem.at.column}") from None
