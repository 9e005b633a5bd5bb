"""Amounts as people and spreadsheets write them, such as `¥1,200` and `34.500,50 €`, to plain digits.

`1,200` is a thousand in one country and about one in another, so an amount is read only if one reading fits it, or
fits its whole column.
"""

import re
from typing import Any

_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212￥\u2019\xa0\u202f", "-¥'  "
)
_CURRENCIES = {"$": "$", "€": "€", "£": "£", "¥": "¥", "円": "¥"}
_CURRENCY = f"[{''.join(_CURRENCIES)}]"
_SYMBOLS = {"%": "", "▲": "-", "△": "-", "(": "-", ")": ""}
_DIGITS = r"\d(?:[\d,.']| (?=\d))*+"
_AMOUNT = rf"([-+]?)(?:{_CURRENCY} ?)?([-+]?)({_DIGITS})(?: ?{_CURRENCY})?"
_LIKE_AN_AMOUNT = rf"[-+▲△(]?(?:{_CURRENCY} ?)?[-+]?{_DIGITS} ?(?:%|{_CURRENCY})?\)?"
# Yen and pounds have none. Pesos do, but not before three digits.
_NEVER_DECIMAL_COMMA = r"[¥円£]|\$ ?-?\d+,\d{3}$"
_NOTATIONS = {
    point: rf"(\d++|[1-9]\d?\d?([{group}' ])\d{{3}}(?:\2\d{{3}})*+)(?:[{point}](\d++))?"
    for point, group in (".,", ",.")
}


def plain_amount(text: str) -> str | None:
    """The digits of an amount that is certain by itself.

    Decimals after a comma are not read here: the `1.200` in the next row would then pass for 1.2.
    """
    digits = _read(text, ".")
    return digits if digits and _read(text, ",") in (None, digits) else None


def plain_column(values: list[Any]) -> list[Any]:
    """The values with their amounts as plain digits, if the column shows what its commas and points mean."""
    amounts = [each for each in values if isinstance(each, str) and re.fullmatch(_AMOUNT, _half_width(each))]
    require_one_currency(amounts)
    # Points alone may as well be those of a version or an IP address.
    marks = ".," if any(re.search(f",|{_CURRENCY}", _half_width(text)) for text in amounts) else "."
    readings = [{text: _read(text, point) for text in amounts} for point in marks]
    fitting = [reading for reading in readings if all(reading.values())]
    if not fitting and len(misfits := {_first_misfit(reading) for reading in readings}) > 1:
        first, second = sorted(misfits)
        raise ValueError(f'"{first}" and "{second}" do not use commas and points alike; write them in one way')
    is_settled = fitting and fitting[0] == fitting[-1]
    digits = fitting[0] if is_settled else {text: plain_amount(text) for text in amounts}
    return [digits.get(each) or each if isinstance(each, str) else each for each in values]


def require_one_currency(values: list[Any]) -> None:
    texts = (_half_width(each) for each in values if isinstance(each, str))
    signs = (sign for text in texts if re.fullmatch(_AMOUNT, text) for sign in re.findall(_CURRENCY, text))
    if len(currencies := sorted({_CURRENCIES[sign] for sign in signs})) > 1:
        raise ValueError(f"the amounts are in {' and '.join(currencies)}; convert them to one currency first")


def is_like_an_amount(value: Any) -> bool:
    """Whether a text is meant as a number, even if not a certain one. A version or a phone number is not."""
    if not isinstance(value, str) or not re.fullmatch(_LIKE_AN_AMOUNT, text := _half_width(value)):
        return False
    return not re.fullmatch(r"[-+\d. ]*|\(\d\d?\)", text)


def advice_on_amount(text: str, in_list: bool) -> str:
    """The expressions that make a certain number of it. `in_list` shows them for each element of a list."""

    def replaced(changes: dict[str, str]) -> str:
        code = "cell"
        for old, new in (changes | {old: new for old, new in _SYMBOLS.items() if old in text}).items():
            code = f'replace({code}, "{old}", "{new}")'
        return f"`[{code} for cell in cells]`" if in_list else f"`{code}`"

    if "," not in text and not re.search(r"\.\d{3}\b", text):
        return f"say what it means, as in {replaced({})}"
    as_point = replaced({",": ""} if "," in text else {sign: "" for sign in _CURRENCIES if sign in text})
    return f"write {as_point} if decimals follow a point, or {replaced({'.': '', ',': '.'})} if they follow a comma"


def _first_misfit(reading: dict[str, str | None]) -> str:
    return next(text for text, digits in reading.items() if not digits)


def _read(text: str, point: str) -> str | None:
    """The plain digits of an amount whose decimals follow this mark."""
    amount = re.fullmatch(_AMOUNT, text := _half_width(text))
    figure = amount and re.fullmatch(_NOTATIONS[point], amount[3])
    if not amount or not figure or (amount[1] and amount[2]):
        return None
    if point == "," and re.search(_NEVER_DECIMAL_COMMA, text):
        return None
    whole, group, decimals = figure.groups("")
    return amount[1] + amount[2] + whole.replace(group, "") + (decimals and f".{decimals}")


def _half_width(text: str) -> str:
    return text.strip() if text.isascii() else text.translate(_HALF_WIDTH).strip()
