"""Writes YAML as a person would, with comments, block scalars and short maps on one line. It reads back unchanged."""

import json
import re
from collections.abc import Container, Iterator
from typing import Any

from .diagnostics import display_width
from .values import to_json

COMMENT: Any = object()
"""In any map, the key of a comment to write above its entries."""

UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"

_STEP_LISTS = ("steps", "then", "else", "parallel", "finally")
_NOT_PLAIN = (
    r"""(?i)^$|^[\s\-?:,\[\]{}#&*!|>'"%@`<=]|[\s:]$|:\s|\s#|[\t\n]"""
    r"|^(?:true|false|null|~|yes|no|on|off|[-+]?\.(?:inf|nan)|[-+.]?\d[\w.:+-]*|\.\.\..*)$|" + UNPRINTABLE
)


def to_yaml(value: Any, *, width: int = 100, aliased: Container[str] = ()) -> str:
    """JSON values as YAML. A small list or map takes one line if that is at most `width` wide.

    A text in `aliased` is written once, and referred to by an alias wherever it comes again.
    """
    if not (value and isinstance(value, dict | list)):
        return _scalar(value) + "\n"
    return "".join(f"{line}\n" for line in _Writer(width, aliased).lines(value, ""))


class _Writer:
    def __init__(self, width: int, aliased: Container[str]) -> None:
        self._width = width
        self._aliased = aliased
        self._anchors: dict[str, str] = {}

    def lines(self, value: dict[Any, Any] | list[Any], indent: str, is_steps: bool = False) -> Iterator[str]:
        return self._map(value, indent) if isinstance(value, dict) else self._list(value, indent, is_steps)

    def _map(self, entries: dict[Any, Any], indent: str) -> Iterator[str]:
        yield from _comment(entries, indent)
        if entries.keys() == {COMMENT}:
            yield indent + "{}"
        for key, value in entries.items():
            if key is not COMMENT:
                yield from self._entry(key, value, indent)

    def _entry(self, key: Any, value: Any, indent: str) -> Iterator[str]:
        head = f"{indent}{_scalar(key)}:"
        if len(head) > 1000:  # YAML's limit for a key without `?`.
            yield f"{indent}? {_scalar(key)}"
            head = f"{indent}:"
        is_steps = key in _STEP_LISTS and isinstance(value, list) and any(value) and set(map(type, value)) == {dict}
        # The blocks at the top, and what a step receives, are where people add lines.
        is_open = isinstance(value, dict) and value and (not indent or key == "inputs")
        if isinstance(value, str):
            yield from self._text(head, value, indent)
        elif not is_steps and not is_open and (line := _one_line(value, self._width - len(head))):
            yield f"{head} {line}"
        else:
            yield head
            yield from self.lines(value, indent + "  ", is_steps)

    def _list(self, elements: list[Any], indent: str, is_steps: bool) -> Iterator[str]:
        for position, value in enumerate(elements):
            if is_steps and position:
                yield ""
            if isinstance(value, dict):
                yield from _comment(value, indent)
                value = {key: each for key, each in value.items() if key is not COMMENT}
            if isinstance(value, str):
                yield from self._text(f"{indent}-", value, indent)
            elif not (is_steps and value) and (line := _one_line(value, self._width - len(indent) - 2)):
                yield f"{indent}- {line}"
            else:
                lines = self.lines(value, indent + "  ")
                yield f"{indent}- {next(lines).lstrip(' ')}"
                yield from lines

    def _text(self, head: str, text: str, indent: str) -> list[str]:
        if text in self._anchors:
            return [f"{head} *{self._anchors[text]}"]
        if text in self._aliased:
            self._anchors[text] = f"text{len(self._anchors) + 1}"
            head += f" &{self._anchors[text]}"
        # A text that ends in an empty line would need `|+`, which also keeps the empty line that follows a step.
        if "\n" not in text or text.isspace() or text.endswith("\n\n") or re.search(UNPRINTABLE, text):
            return [f"{head} {_scalar(text)}"]
        depth, chomping = "2" if text.lstrip("\n")[0] in " \t" else "", "" if text.endswith("\n") else "-"
        lines = text.removesuffix("\n").split("\n")
        return [f"{head} |{depth}{chomping}", *(f"{indent}  {line}" if line else "" for line in lines)]


def _one_line(value: Any, room: int) -> str | None:
    """None if the value reads better on lines of its own."""
    if not isinstance(value, dict | list):
        return _scalar(value)
    if isinstance(value, dict) and COMMENT in value:
        return None
    words = []
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        is_list = isinstance(each, list) and not any(isinstance(inner, dict | list) for inner in each)
        word = _one_line(each, room) if is_list or each == {} else _in_brackets(each)
        name = _in_brackets(key)
        if word is None or name is None:
            return None
        words.append(f"{name}: {word}" if isinstance(value, dict) else word)
    line = ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(words)
    return line if not value or display_width(line) <= room else None


def _in_brackets(value: Any) -> str | None:
    """Between brackets an expression would need quotes, so it gets a line of its own."""
    if isinstance(value, dict | list) or (isinstance(value, str) and ("\n" in value or "${" in value)):
        return None
    return _quoted(value) if isinstance(value, str) and re.search(r"[,\[\]{}?:]", value) else _scalar(value)


def _scalar(value: Any) -> str:
    if isinstance(value, str):
        return _quoted(value) if re.search(_NOT_PLAIN, value) else value
    # YAML 1.1 takes 1e+16 for text, unless it has a point.
    return re.sub(r"^(-?\d+)e", r"\1.0e", to_json(value))


def _quoted(text: str) -> str:
    if '"' in text and not re.search(r"['\t\n]|" + UNPRINTABLE, text):
        return f"'{text}'"
    return re.sub(UNPRINTABLE, lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _comment(entries: dict[Any, Any], indent: str) -> Iterator[str]:
    for line in (entries.get(COMMENT) or "").strip("\n").splitlines():
        yield f"{indent}# {line}".rstrip()
