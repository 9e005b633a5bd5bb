"""Checks JSON Schema's `format`. Without further packages, jsonschema lets most formats through."""

import re
from datetime import date
from functools import partial
from typing import Any

_DATE = r"(?P<date>\d{4}-\d\d-\d\d)"
_TIME = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_LABEL = r"[^\W_]([\w-]{0,61}[^\W_])?"
_HOST = rf"{_LABEL}(\.{_LABEL})*"
_EMAIL = rf"[\w.!#$%&'*+/=?^`{{|}}~-]+@{_HOST}"
_REFERENCE = r'[^\s<>"{}|\\^`]*'
_URI = rf"[a-z][a-z0-9+.-]*:{_REFERENCE}"
_PATTERNS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[T ]{_TIME}",
    "duration": r"P(\d+W|(?=T?\d)(\d+Y)?(\d+M)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)",
    **dict.fromkeys(["email", "idn-email"], _EMAIL),
    **dict.fromkeys(["hostname", "idn-hostname"], rf"{_HOST}\.?"),
    **dict.fromkeys(["uri", "iri", "url"], _URI),
    **dict.fromkeys(["uri-reference", "iri-reference"], _REFERENCE),
}


def format_checker(jsonschema: Any) -> Any:
    """A checker that gives the same verdict whatever else is installed."""
    checker = jsonschema.FormatChecker(["ipv4", "ipv6", "uuid", "regex"])
    for name, pattern in _PATTERNS.items():
        checker.checks(name, raises=ValueError)(partial(_fits, pattern))
    return checker


def _fits(pattern: str, value: Any) -> bool:
    if not isinstance(value, str):
        return True
    found = re.fullmatch(pattern, value, re.IGNORECASE)
    if found and (day := found.groupdict().get("date")):
        date.fromisoformat(day)
    return bool(found)
