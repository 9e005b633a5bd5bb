"""Finds literal keys by where they stand in a node's parameters, which catches those too short to look like one."""

import re
from typing import Any

from tejun.importers.credentials import SecretNames, is_sensitive
from tejun.language import to_text

_JSON_TEXTS = r"json(?:Body|Headers|Query|Output)|\w+ParametersJson"
_JSON_ENTRY = r'''"([\w-]{1,60})"(\s*:\s*)"([^"{}\\\n]+)"'''
_SHORTEST_COMPARED = 8


def without_keys(value: Any, node: str, secrets: SecretNames, name: str = "") -> Any:
    """The parameters, with an expression that reads a secret wherever a telling name has a literal value."""
    if isinstance(value, list):
        return [without_keys(each, node, secrets) for each in value]
    if isinstance(value, dict):
        return {key: without_keys(each, node, secrets, _name_of(key, value)) for key, each in value.items()}
    if not isinstance(value, str):
        return value
    is_template, text = value.startswith("="), value.removeprefix("=")
    if re.fullmatch(_JSON_TEXTS, name) and ("{{" not in text or (is_template and not text.lstrip().startswith("{{"))):
        hidden = re.sub(_JSON_ENTRY, lambda m: f'"{m[1]}"{m[2]}"{_hidden(m[1], m[3], node, secrets)}"', text)
    else:
        hidden = text if "{{" in text else _hidden(name, text, node, secrets)
    return value if hidden == text else f"={hidden}"


def _name_of(key: str, row: dict[str, Any]) -> str:
    """What a value is called: by its row's `name`, by the field that it is compared with, or by its key."""
    if key in ("value", "stringValue"):
        return to_text(row.get("name")) or key
    if key in ("rightValue", "value2") and len(to_text(row[key])) >= _SHORTEST_COMPARED:
        return ["", *re.findall(r"[\w-]+", to_text(row.get("leftValue") or row.get("value1")))][-1]
    return key


def _hidden(name: str, text: str, node: str, secrets: SecretNames) -> str:
    found = re.fullmatch(r"(?is)((?:bearer|basic|token) +)?(.*)", text)
    if not found or not found[2].strip() or not is_sensitive(name):
        return text
    title = f"{node} token" if name.lower() == "authorization" else name
    secret = secrets.take(found[2], title, f"`{name}` in the node {node}.")
    return f"{found[1] or ''}{{{{ $env.{secret.removeprefix('secrets.')} }}}}"
