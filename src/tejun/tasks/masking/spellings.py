"""The ways in which common programs write a text, so that a secret is found in each.

The journal keeps a spelling by the name of its form: add forms at the end, and never rename one.
"""

import json
import re
from binascii import b2a_base64
from collections.abc import Iterator

from .credentials import DISTINCTIVE

_SHORTEST_INSIDE_BASE64 = 6
_NEEDS_NO_ESCAPE = r"[A-Za-z0-9_.-]*"
_GAPS = ("\\r", "\\n", "\\", "\r", "\n", "\t", " ")
"""What a program puts into a text to wrap it, as it is and inside JSON."""
_GAP_OR_RUN = r"\\[rn]?|[\r\n\t ]+|([^\\\r\n\t ]+)"

_XML = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_ESCAPES = {
    "xml": _XML,
    "xml-attribute": _XML | {'"': "&quot;"},
    "xml-quotes": _XML | {'"': "&quot;", "'": "&apos;"},
    "html": _XML | {'"': "&quot;", "'": "&#x27;"},
    "html-decimal": _XML | {'"': "&quot;", "'": "&#39;"},
    "html-jinja": _XML | {'"': "&#34;", "'": "&#39;"},
    "html-php": _XML | {'"': "&quot;", "'": "&#039;"},
    "shell": {"'": "'\"'\"'"},
    "shell-bash": {"'": "'\\''"},
    "shell-double": {each: "\\" + each for each in '"$`\\'},
    "shell-printf": {each: "\\" + each for each in " !\"$&'()*,;<>?[\\]^`{|}"},
    "csv": {'"': '""'},
    "sql": {"'": "''"},  # YAML's single quotes too.
    "repr-escaped": {"\\": "\\\\", "'": "\\'"},
}
_JSON_IN_HTML = {each: f"\\u{ord(each):04x}" for each in "&<>"}
_URL_KEEPS = {"component": "!'()*", "whole": "!#$&'()*+,/:;=?@"}


def spell(value: str, form: str) -> str:
    """One spelling. A form that ends in `[start:end]` is that part of it."""
    name, _, part = form.removesuffix("]").partition("[")
    text = dict(spellings(value)).get(name, value)  # A value that needs no escapes has no forms for them.
    return text[slice(*map(int, part.split(":")))] if part else text


def spellings(value: str) -> Iterator[tuple[str, str]]:
    """Each form's name, and the value in it. Of two forms that give the same text, the first counts."""
    raw = value.encode(errors="surrogateescape")
    is_plain = re.fullmatch(_NEEDS_NO_ESCAPE, value)
    yield "plain", value
    yield from () if is_plain else _quoted(value, raw)
    encodings = {"base64": b2a_base64(raw, newline=False).decode()}
    for shift in range(3):
        # Inside a longer base64 text, these characters depend on the secret alone.
        inner = b2a_base64(bytes(shift) + raw).decode()[(shift * 4 + 2) // 3 : (shift + len(raw)) * 4 // 3]
        if len(inner) >= _SHORTEST_INSIDE_BASE64:
            encodings[f"base64-{shift}"] = inner
    for form, text in encodings.items():
        yield form, text
        yield f"{form}-url", text.replace("+", "-").replace("/", "_")
    for number, line in enumerate(value.splitlines() if "\n" in value else ()):
        if len(line.strip()) >= DISTINCTIVE:
            yield f"line-{number}", line.strip()
    for form, text in encodings.items():
        yield f"{form}-percent", text.replace("+", "%2B").replace("/", "%2F").replace("=", "%3D")
    if len(raw) * 2 >= DISTINCTIVE:
        yield "hex", raw.hex()
        yield "hex-upper", raw.hex().upper()
        yield "hex-spaced", raw.hex(" ")
    if value.isascii() and len(value) >= DISTINCTIVE:
        yield "utf-16", "\0".join(value)
    yield from () if is_plain else _escaped(value, raw)


def unwrapped(text: str) -> str:
    for gap in _GAPS:
        text = text.replace(gap, "")
    return text


def runs_of(text: str) -> list[tuple[int, int]]:
    """The spans of the text that are left when it is unwrapped."""
    return [found.span() for found in re.finditer(_GAP_OR_RUN, text) if found[1]]


def _quoted(value: str, raw: bytes) -> Iterator[tuple[str, str]]:
    from urllib.parse import quote, quote_plus

    yield "trimmed", value.strip()
    yield "json", json.dumps(value)[1:-1]
    yield "json-unicode", json.dumps(value, ensure_ascii=False)[1:-1]
    yield "json-slash", json.dumps(value)[1:-1].replace("/", "\\/")
    yield "json-twice", json.dumps(json.dumps(value, ensure_ascii=False)[1:-1], ensure_ascii=False)[1:-1]
    yield "repr", repr(value)[1:-1]
    yield "repr-bytes", repr(raw)[2:-1]
    yield "url", quote(raw, safe="")
    yield "url-path", quote(raw)
    yield "url-form", quote_plus(raw)


def _escaped(value: str, raw: bytes) -> Iterator[tuple[str, str]]:
    from urllib.parse import quote, quote_plus

    for form, escapes in _ESCAPES.items():
        yield form, value.translate(str.maketrans(escapes))
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    yield "json-go", in_json.translate(str.maketrans(_JSON_IN_HTML))
    yield "json-jinja", json.dumps(value)[1:-1].translate(str.maketrans(_JSON_IN_HTML | {"'": "\\u0027"}))
    in_urls = {"url": quote(raw, safe=""), "url-path": quote(raw), "url-form": quote_plus(raw)}
    in_urls |= {f"url-{name}": quote(raw, safe=kept) for name, kept in _URL_KEEPS.items()}
    in_urls["url-browser"] = quote_plus(raw, safe="*").replace("~", "%7E")
    for form, text in in_urls.items():
        yield form, text
        yield f"{form}-lower", re.sub("%..", lambda found: found[0].lower(), text)
    yield "ascii", value.encode("ascii", "backslashreplace").decode()
    yield "yaml", re.sub(r"[^\0-~]", _yaml_escape, in_json)
    yield "one-line", " ".join(value.split())
    if len(joined := unwrapped(value)) >= DISTINCTIVE:
        yield "unwrapped", joined


def _yaml_escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02X}" if code < 0x100 else f"\\u{code:04X}" if code < 0x10000 else f"\\U{code:08X}"
