"""Writes a workflow as a person would: comments, block scalars, short maps on one line, and air between steps."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tejun.language import display_width, to_json
from tejun.tasks.loading import built_in_traits

from .escaping import COMMENT, UNPRINTABLE, visible

WIDTH = 100

_ORDER = ("workflow_name", "description", "tasks", "triggers", "inputs", "variables", "defaults", "timeout_seconds")
_STEP_LISTS = ("steps", "then", "else", "parallel", "finally")
_NOT_PLAIN = (
    r"""(?i)^$|^[\s\-?:,\[\]{}#&*!|>'"%@`<=]|[\s:]$|:\s|\s#|[\t\n]"""
    r"|^(?:true|false|null|~|yes|no|on|off|[-+]?\.(?:inf|nan)|[-+.]?\d[\w.:+-]*|\.\.\..*)$|" + UNPRINTABLE
)


def workflow_text(workflow: dict[Any, Any]) -> str:
    lines = [*_comment(workflow, "")]
    keys = [key for key in dict.fromkeys([*_ORDER, *workflow]) if key in workflow and key is not COMMENT]
    for key in keys:
        if lines and key not in _ORDER[1:3]:
            lines.append("")
        lines += _entry(key, workflow[key], "")
    return "\n".join(lines) + "\n"


def _entry(key: Any, value: Any, indent: str) -> Iterator[str]:
    head = f"{indent}{_scalar(key)}:"
    if len(head) > 1000:  # YAML's limit for a key without `?`.
        yield f"{indent}? {_scalar(key)}"
        head = f"{indent}:"
    is_steps = (
        key in _STEP_LISTS and isinstance(value, list) and any(value) and all(type(each) is dict for each in value)
    )
    # The blocks at the top, and what a step receives, are where people add lines.
    is_open = isinstance(value, dict) and value and (not indent or key == "inputs")
    if not is_steps and not is_open and (line := _one_line(value, WIDTH - len(head))):
        yield f"{head} {line}"
    elif isinstance(value, str):
        yield from _block(head, value, indent)
    else:
        yield head
        yield from _list(value, indent + "  ", is_steps) if isinstance(value, list) else _map(value, indent + "  ")


def _map(entries: dict[Any, Any], indent: str) -> Iterator[str]:
    yield from _comment(entries, indent)
    if entries.keys() == {COMMENT}:
        yield indent + "{}"
    for key, value in entries.items():
        if key == "inputs" and (name := _code_with_placeholders(entries)):
            yield f"{indent}inputs:"
            yield f"{indent}  # tejun: ignore[literal-code]"
            yield from _map({name: value[name], **value}, indent + "  ")
        elif key is not COMMENT:
            yield from _entry(key, value, indent)


def _code_with_placeholders(step: dict[Any, Any]) -> str | None:
    """The input whose code has a `${name}` of the export's, which `tejun check` could take for a slip of the user's."""
    module, inputs = step.get("module"), step["inputs"]
    if not (isinstance(module, str) and built_in_traits(module).literal and isinstance(inputs, dict)):
        return None
    code = str(inputs.get(name := built_in_traits(module).literal[0]))
    placeholder = r"\$\{\s*([^\W\d]\w*)"
    is_scripted = module == "javascript" and "`" in code
    own = set(re.findall(r"\w+", re.sub(placeholder, "", code))) if is_scripted else set()
    return name if set(re.findall(placeholder, code)) - own else None


def _list(elements: list[Any], indent: str, is_steps: bool = False) -> Iterator[str]:
    for position, value in enumerate(elements):
        if is_steps and position:
            yield ""
        if isinstance(value, dict):
            yield from _comment(value, indent)
            value = {key: each for key, each in value.items() if key is not COMMENT}
        if not (is_steps and value) and (line := _one_line(value, WIDTH - len(indent) - 2)):
            yield f"{indent}- {line}"
        elif isinstance(value, str):
            yield from _block(f"{indent}-", value, indent)
        else:
            lines = _list(value, indent + "  ") if isinstance(value, list) else _map(value, indent + "  ")
            yield f"{indent}- {next(lines).lstrip(' ')}"
            yield from lines


def _one_line(value: Any, room: int) -> str | None:
    """None if the value reads better on lines of its own."""
    if not isinstance(value, dict | list):
        is_block = isinstance(value, str) and "\n" in value and value.strip() and not re.search(UNPRINTABLE, value)
        return None if is_block else _scalar(value)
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
    return to_json(value)


def _quoted(text: str) -> str:
    if '"' in text and not re.search(r"['\t\n]|" + UNPRINTABLE, text):
        return f"'{text}'"
    # YAML cannot hold half of a surrogate pair, even as an escape.
    text = json.dumps(re.sub(r"[\ud800-\udfff]", "\ufffd", text), ensure_ascii=False)
    return re.sub(UNPRINTABLE, lambda found: f"\\u{ord(found[0]):04x}", text)


def _block(head: str, text: str, indent: str) -> Iterator[str]:
    if text.endswith("\n\n"):  # `|+` would also keep the empty line that follows a step.
        yield f"{head} {_quoted(text)}"
        return
    depth = "2" if text.lstrip("\n")[0] in " \t" else ""
    yield f"{head} |{depth}{'' if text.endswith(chr(10)) else '-'}"
    for line in text.removesuffix("\n").split("\n"):
        yield f"{indent}  {line}" if line else ""


def _comment(entries: dict[Any, Any], indent: str) -> Iterator[str]:
    for line in visible(entries.get(COMMENT) or "").strip("\n").splitlines():
        # A note must not become an instruction to the checker or an editor.
        yield re.sub(r"(#\s*(?:tejun|yaml-language-server)):", r"\1 :", f"{indent}# {line}").rstrip()
