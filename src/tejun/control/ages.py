"""Reads the ages and times by which people choose runs, such as `7d` or `2026-03-01`."""

import datetime
import re
import time
import unicodedata

_SECONDS_PER = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def parse_age(text: str) -> float | None:
    """The seconds in a number and a unit, such as `7d`."""
    age = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    return float(age[1]) * _SECONDS_PER[age[2]] if age else None


def parse_since(text: str) -> float:
    """The Unix time of an ISO date or time, which is local unless it has an offset, or of an age. Raises ValueError."""
    text = unicodedata.normalize("NFKC", text).strip()
    if (age := parse_age(text)) is not None:
        return time.time() - age
    # In a URL, the plus sign of an offset arrives as a space.
    iso = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.replace("/", "-").upper())
    try:
        return datetime.datetime.fromisoformat(iso).timestamp()
    except (ValueError, OverflowError, OSError):
        forms = "a date such as 2026-03-01, a time such as 2026-03-01T09:30, or an age such as 7d"
        raise ValueError(f'must be {forms}, not "{text[:60]}"') from None
