"""`literal-code`: a workflow's `${...}` inside code, where nothing is interpolated."""

import re
from collections.abc import Iterator

from tejun.language import Diagnostic, Step, to_json
from tejun.language.keys import ERROR_NAMES, LITERAL_CODE, RESERVED_NAMES

from .outline import Outline

_READ_AS = {
    "shell": '"${0}"',
    "sql": ":{0}",
    "python": "the parameter {0} of main",
    "javascript": "args.{0}",
    "template": "{{{{ {0} }}}}",
}
_OWN_NAME = {
    "shell": r"(?<![\w$-]){0}\+?=|\b(?:for|select|read|local|declare|getopts|mapfile)\b[^\n;$]*\b{0}\b",
    "javascript": r"(?s)\A(?=.*`).*\b{0}\b",
    "python": r"(?s)\A(?=.*(?:\bf[\"']|Template\()).*\b{0}\b",
}
"""These languages have a `${name}` of their own. The pattern tells that the code itself knows the name."""


def check_literal_code(step: Step, outline: Outline) -> Iterator[Diagnostic]:
    key, door = LITERAL_CODE[step.module]
    code, passed = step.inputs.get(key), step.inputs.get(door) or {}
    if type(code) is not str or "${" not in code:
        return
    placeholders = r"\$\{\s*([^\W\d]\w*)([^${}]*)\}"
    # In `name = ${name}`, the left side is no sign that the code has such a name of its own.
    around = re.sub(placeholders, "", re.sub(r"""\b(\w+) *= *["'`]?\$\{\1\}""", "", code))
    for text, (name, rest) in {found[0]: found.groups() for found in re.finditer(placeholders, code)}.items():
        is_part = rest.startswith((".", "["))
        is_variable = name in outline.variables or name in outline.loop_names or name in ERROR_NAMES
        is_ours = is_variable or (name in RESERVED_NAMES and is_part)
        if is_ours and not _is_own(name, rest.startswith("."), step.module, around, passed):
            local = re.findall(r"[^\W\d]\w*", text)[-1] if is_part else name
            value = f"${{{name}}}" if step.module == "shell" and rest.startswith((":", "#", "%")) else text
            local = local.upper() if step.module == "shell" else local
            hint = f"pass it as `{door}: {{{local}: {to_json(value)}}}`, and read it as "
            at = step.node.find("inputs", key).at.find(text, code.count("\n") + 1)
            message = f"`{key}` is never interpolated, so {text} does not get the workflow's value"
            yield Diagnostic(at, "literal-code", message, hint + _READ_AS[step.module].format(local))


def _is_own(name: str, has_dot: bool, module: str, code: str, passed: object) -> bool:
    if module == "shell":
        if has_dot:
            return False
        # A name in capitals may be inherited from the environment.
        if name.isupper() or not isinstance(passed, dict) or name in passed:
            return True
    return module in _OWN_NAME and bool(re.search(_OWN_NAME[module].format(name), code))
