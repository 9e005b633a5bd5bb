"""Writes an export's text and data into a workflow so that they stay text and data."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from tejun.language import to_json
from tejun.language.yaml_writer import UNPRINTABLE


class Code(str):
    """The source of an expression, among the parts given to `interpolate`."""


def escape(value: Any) -> Any:
    """Data in which no text will be read as an expression."""
    if isinstance(value, dict):
        return {key: escape(each) for key, each in value.items()}
    if isinstance(value, list):
        return [escape(each) for each in value]
    return value.replace("${", "$${") if isinstance(value, str) else value


def interpolate(parts: Iterable[str]) -> str:
    """One text of literal parts and `Code`. A lone `Code` becomes a whole `${...}`, which keeps its type."""
    written: list[str] = []
    for is_code, run in groupby(filter(None, parts), lambda part: isinstance(part, Code)):
        if not is_code:
            written.append(escape("".join(run)))
            continue
        if written and (dollars := len(written[-1]) - len(written[-1].rstrip("$"))):
            # Left before the `${`, a dollar sign would escape it.
            written[-1] = f'{written[-1][:-dollars]}${{"{"$" * dollars}"}}'
        written += [f"${{{code}}}" for code in run]
    return "".join(written)


def literal(value: Any) -> str:
    """The expression that gives this data."""
    # Expressions have no \b or \f, and a `${` in the quotes of a bare condition would be taken for a slip.
    spellings = {r"\b": r"\x08", r"\f": r"\x0c", "${": r"\x24{"}
    return re.sub(r"\\.|\$\{", lambda found: spellings.get(found[0], found[0]), to_json(value))


def member(code: str, *keys: str | int) -> str:
    """The expression that reads these keys or elements of `code`: `a.b["c d"][0]`."""
    return code + "".join(
        f".{key}" if isinstance(key, str) and key.isidentifier() and re.fullmatch(r"\w+", key) else f"[{literal(key)}]"
        for key in keys
    )


def visible(text: str) -> str:
    """Text for a comment or a report: every kind of line break is a newline, and no control character is left."""
    return re.sub(UNPRINTABLE, " ", "\n".join(text.splitlines()))
