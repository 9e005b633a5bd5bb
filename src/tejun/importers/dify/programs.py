"""Code and template nodes. Their text is parsed at most, and never run."""

import ast
import re
import sys
import warnings

from tejun.importers.escaping import Code

from .app import TypedCode
from .node_writer import NULL, NodeWriter, Parts, UnsupportedError, as_text, text_value, whole
from .settings import our_type

_LANGUAGES = {"python3": "python", "javascript": "javascript"}
_RUNNER_IMPORTS = {name: f"import {name}" for name in ("json", "os", "sys", "traceback")}
_RUNNER_IMPORTS["b64decode"] = "from base64 import b64decode"
"""Dify's runner and sandbox import these into the code's own module, and some code counts on that."""
_PLAIN_NAME = r"\{\{\s*([^\W\d]\w*)\s*\}\}"


def code(writer: NodeWriter) -> None:
    language = writer.data.text("code_language") or "python3"
    if language not in _LANGUAGES:
        raise UnsupportedError(f'the language "{language}" is not known')
    source = writer.data.text("code").replace("\r\n", "\n").lstrip("\n").rstrip() + "\n"
    if language == "python3":
        source = _checked_python(writer, source)
    else:
        writer.leaves("Put Node.js on the PATH.")
    arguments = {name: whole(value) for name, value in writer.arguments(writer.data.maps("variables")).items()}
    step = writer.step(_LANGUAGES[language], {"code": source} | ({"args": arguments} if arguments else {}))
    outputs = writer.data.map("outputs")
    may_be_null = bool(re.search(r"\b(?:None|null|undefined)\b|\.get\(", source))
    for name in outputs.values:
        writer.result(step, str(name), str(name), outputs.map(name).text("type"), may_be_null)
    writer.differs("The code runs with your rights, outside any sandbox, and its result's types are not checked.")


def _checked_python(writer: NodeWriter, source: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UnsupportedError(f"its code is not valid Python ({getattr(error, 'msg', error)})") from None
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = {getattr(node, "module", None) or alias.name for node in imports for alias in node.names}
    if others := sorted({name.partition(".")[0] for name in modules} - sys.stdlib_module_names):
        writer.leaves(f"Install what the code imports: {', '.join(f'`{name}`' for name in others)}.")
    imported = {alias.asname or alias.name for node in imports for alias in node.names}
    used = {node.id for node in nodes if isinstance(node, ast.Name)} - imported
    missing = [line for name, line in _RUNNER_IMPORTS.items() if name in used]
    return "\n".join([*missing, "", source]) if missing and "__future__" not in modules else source


def template(writer: NodeWriter) -> None:
    source, arguments = writer.data.text("template"), writer.arguments(writer.data.maps("variables"))
    if (parts := _without_jinja(source, arguments)) is not None:
        writer.computed(writer.step("set", {}), text_value(parts), "output", "string")
        writer.keep(writer.draft, "output")
    else:
        writer.result(writer.step("template", _inputs(writer, source, arguments)), "text", "output", "string")


def rendered(writer: NodeWriter, source: str, arguments: dict[str, TypedCode], role: str) -> Parts:
    """The text of a Jinja2 template, from a step of its own if it needs one."""
    if (parts := _without_jinja(source, arguments)) is not None:
        return parts
    variable = writer.variable(role)
    writer.step("template", _inputs(writer, source, arguments), role)["outputs"] = {"text": variable}
    return [Code(variable)]


def _without_jinja(source: str, arguments: dict[str, TypedCode]) -> Parts | None:
    """A template that only names texts and numbers is ordinary text here."""
    pieces = re.split(_PLAIN_NAME, _as_jinja_reads(source))
    texts, values = pieces[::2], [arguments.get(name, NULL) for name in pieces[1::2]]
    if any(re.search(r"\{[{%#]", text) for text in texts):
        return None
    if any(our_type(value.type) not in ("string", "number") for value in values):
        return None
    pieces[1::2] = [Code(as_text(value)) for value in values]
    return [piece for piece in pieces if piece]


def _inputs(writer: NodeWriter, source: str, arguments: dict[str, TypedCode]) -> dict[str, object]:
    def as_python_writes(found: re.Match[str]) -> str:
        is_data = our_type(arguments.get(found[1], NULL).type) in ("array", "object", "boolean")
        return f"{{{{ {found[1]} | string }}}}" if is_data else found[0]

    source = _as_jinja_reads(source)
    if not re.search(r"\{%.?\s*raw", source):
        source = re.sub(_PLAIN_NAME, as_python_writes, source)
    writer.leaves("Install tejun's `ai` extra, which brings Jinja2.")
    writer.differs("Null is written as nothing, and a list, map or boolean from inside a variable as JSON.")
    return {"template": source, "args": {name: whole(value) for name, value in arguments.items()}, "strict": False}


def _as_jinja_reads(source: str) -> str:
    """Jinja2 drops one newline at the end unless it is told not to, as `template` tells it."""
    return re.sub(r"\r\n?", "\n", source).removesuffix("\n")
