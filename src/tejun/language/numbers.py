"""What a number is: an integer, a float, a decimal, or text that spells one and is used as one.

A float stands for the digits that it prints as, so 19.9 and the decimal 19.90 are the same number.
"""

import decimal
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self, TypeGuard

import yaml

from .amounts import advice_on_amount, is_like_an_amount, plain_amount, plain_column

Number = int | float | Decimal

_FLOAT_DIGITS = 15  # A float holds any number of this many digits.
_CODE = re.compile(r"\s*0\d")
_UNROUNDED = decimal.Context(prec=decimal.MAX_PREC)


class WrittenNumber:
    """A number that shows in text as its author wrote it, so that the version 3.20 does not become 3.2."""

    text: str

    def __repr__(self) -> str:
        return self.text

    def spelled(self, text: str) -> Self:
        self.text = text
        return self


class WrittenFloat(WrittenNumber, float):
    pass


class WrittenInteger(WrittenNumber, int):
    pass


# A task may hand its inputs to PyYAML, which would refuse these as unknown classes.
for _dumper in (yaml.representer.SafeRepresenter, yaml.representer.Representer):
    _dumper.add_representer(WrittenFloat, lambda dumper, number: dumper.represent_float(float(number)))
    _dumper.add_representer(WrittenInteger, lambda dumper, number: dumper.represent_int(int(number)))


def with_spelling(number: Any, text: str) -> Any:
    """`number`, remembering `text` if it would print otherwise. Any other value is left as it is."""
    if type(number) not in (int, float) or repr(number) == text:
        return number
    return (WrittenInteger(number) if type(number) is int else WrittenFloat(number)).spelled(text)


def without_spelling(value: Any) -> Any:
    if not isinstance(value, WrittenNumber):
        return value
    return int(value) if isinstance(value, int) else float(value)  # type: ignore[arg-type]


def is_number(value: Any) -> TypeGuard[Number]:
    return isinstance(value, Number) and not isinstance(value, bool)


def is_blank(value: Any) -> bool:
    """Null, or an empty cell, which is how a table writes null."""
    return value is None or (isinstance(value, str) and not value.strip())


def read_number(text: str) -> Number | None:
    """The number that the whole text spells, or None. One with more digits than a float holds is a decimal."""
    if text[:1].isalpha():
        return None
    number = _read_digits(text)
    return _read_digits(digits) if number is None and (digits := plain_amount(text)) else number


def read_column(values: list[Any]) -> list[Any]:
    """The values, with a number for each text that spells one. Beside `9.50`, even `1,200` is certain."""
    read = _with_digits_read(values)
    unread = [each for each in read if isinstance(each, str) and each]
    words = sum(each[0].isalpha() for each in unread)
    if words == len(unread):
        return read
    if words >= len(values) / 2:  # No column of amounts, so its cells need not agree.
        return _with_digits_read([plain_amount(each) or each if isinstance(each, str) else each for each in read])
    return _with_digits_read(plain_column(values))


def _with_digits_read(values: list[Any]) -> list[Any]:
    return [number if isinstance(each, str) and (number := _read_digits(each)) is not None else each for each in values]


def _read_digits(text: str) -> Number | None:
    try:
        if text.isdecimal() or ("." not in text and text.strip().lstrip("+-").isdecimal()):
            return int(text)
        number = float(text)
        if number - number != 0 or "_" in text:
            return None
        if (len(text) <= _FLOAT_DIGITS and abs(number) > 1e-300) or repr(number) == text:
            return number
        return number if (whole := Decimal(text)) == exact(number) else whole
    except (ValueError, ArithmeticError):
        return None


def is_plain(text: str, number: Any) -> bool:
    """Whether the text is this number in digits alone, as other programs take it."""
    return text.isascii() and _read_digits(text) == number


def is_code(text: str) -> bool:
    """Whether it is like 007, whose zeros matter."""
    return bool(_CODE.match(text))


def read_unless_code(text: str) -> Number | None:
    return None if is_code(text) else read_number(text)


def is_unclear_amount(value: Any) -> bool:
    """Text such as `1,234` or `5%`: meant as a number, but which one depends on the country or the unit."""
    return is_like_an_amount(value) and read_number(value) is None


def how_to_read(value: Any, in_list: bool = False) -> str:
    """The end of a message about a value that is not a number: what to do about it, if we can tell."""
    if is_blank(value):
        return "; leave out what is blank, or give it a value, as in `cell or 0`"
    return f"; {advice_on_amount(value, in_list)}" if is_unclear_amount(value) else ""


def exact(number: Any) -> Any:
    """A float as the decimal that it prints as. Other values are exact already."""
    return Decimal(float.__repr__(number)) if isinstance(number, float) and number - number == 0 else number


def simplest(number: Decimal) -> Number:
    """The integer or float that is the same number, or else the decimal itself."""
    if not number.is_finite():
        return float("nan") if number.is_nan() else float(number)
    if abs(number.adjusted()) > 300 and number:
        return number
    is_whole = number == int(number)
    if is_whole and (abs(number) >= 2**53 or number.as_tuple().exponent in range(301)):
        return int(number)
    return float(number) if exact(float(number)) == number else number


def calculate(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Arithmetic on two numbers of any kinds. With a decimal on either side, the result is a decimal."""
    if not (isinstance(left, Decimal) or isinstance(right, Decimal)):
        return operation(left, right)
    left, right = (Decimal(exact(each)) if isinstance(each, Number) else each for each in (left, right))
    name = operation.__name__
    try:
        result = operation(left, right)
        # Decimals alone divide towards zero; integers and floats divide downwards.
        if name in ("floordiv", "mod") and left % right and (left < 0) != (right < 0):
            return result - 1 if name == "floordiv" else result + right
        return result
    except decimal.DecimalException:
        if not right and name in ("truediv", "floordiv", "mod"):
            raise ZeroDivisionError("division by zero") from None
        raise ValueError("the result is too large, or is not a real number") from None


def total(numbers: list[Any]) -> Any:
    if any(issubclass(kind, Decimal) for kind in set(map(type, numbers))):
        return sum(Decimal(exact(each)) for each in numbers)
    return sum(numbers)


def rounded(number: Any, digits: int | None, rounding: str = decimal.ROUND_HALF_EVEN) -> Any:
    """Round the digits that the number prints as: 2.675 is a tie, though the nearest float lies just below it."""
    if not isinstance(number, Number) or not (whole := Decimal(exact(number))).is_finite():
        return round(number, digits)
    result = whole.quantize(Decimal(1).scaleb(-(digits or 0)), rounding, _UNROUNDED)
    if digits is None or isinstance(number, int):
        return int(result)
    return float(result) if isinstance(number, float) else result
