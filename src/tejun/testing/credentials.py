"""Takes cookies, authorization headers and tokens out of a test's values, though the run never knew them as secrets."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tejun.storage.codec import decode, encode
from tejun.tasks.masking.credentials import DISTINCTIVE
from tejun.tasks.masking.secrets import MASK, Secrets

_NAME = re.compile(
    r"(authorization|token|secret|passw(or)?d|credentials?|jwt|session_?id|(api|access|private|secret)_?key)$"
)
_CURSOR = re.compile(r"page|next|prev|cursor|continuation|sync|delta")
"""Such a token only marks a place in a list."""
_SCHEME = re.compile(r"(?i)((?:bearer|basic|token|digest|bot|apikey) +)?(.*)", re.DOTALL)
_COOKIE = re.compile(r"((?:^|;)[^=;]+=)([^;]*)")
_SET_COOKIE = re.compile(r"((?:^|[,\n]) *[^=;,\s]+=)([^;,\n]*)")
_HEADER_LINE = re.compile(r"(?i)\b((?:set-)?cookie|authorization|x-[\w-]{1,40})(: )([^\r\n'\"]+)")
_JSON_PAIR = re.compile(r'(?<=")([\w-]{3,40})(": ?\[?")((?:[^"\\]|\\.)*+)')
_PARAMETER = re.compile(r"""(?<![\w-])([\w-]{3,40})(=)([^\s&?;"'<>\\]{8,})""")
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*")

Found = Callable[[str], object]


def without_credentials(value: Any) -> Any:
    """The value with `***` for each credential, where it stands and wherever else its text turns up."""
    texts: list[str] = []
    blanked = _blanked(value, "", texts.append)
    secrets = Secrets(environment={})
    secrets.hold(text for text in texts if len(text) >= DISTINCTIVE and MASK not in text)
    return decode(encode(blanked, secrets, lossy=True), None) if secrets else blanked


def _blanked(value: Any, name: str, found: Found) -> Any:
    if isinstance(value, dict):
        jar = "token" if name.lower() == "cookies" else ""
        return {key: _blanked(each, jar or str(key), found) for key, each in value.items()}
    if type(value) is list:
        return [_blanked(each, name, found) for each in value]
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return _blanked(value.decode(), name, found).encode()
    return _in_text(_named(name, value, found), found) if isinstance(value, str) else value


def _named(name: str, text: str, found: Found) -> str:
    def blank(match: re.Match[str]) -> str:
        found(match[2].strip(' "'))
        return (match[1] or "") + (MASK if match[2] else "")

    name = name.lower().replace("-", "_")
    if name.endswith("cookie") and "=" in text:
        return (_SET_COOKIE if name.endswith("set_cookie") else _COOKIE).sub(blank, text)
    if name.endswith("cookie") or (_NAME.search(name) and not _CURSOR.search(name)):
        # A short value under such a name is more often a word of the data, as in a tokeniser's result.
        is_header = name.endswith("authorization") or name.startswith("x_")
        return _SCHEME.sub(blank, text, count=1) if is_header or len(text) >= DISTINCTIVE else text
    return text


def _in_text(text: str, found: Found) -> str:
    for token in _JWT.findall(text):
        found(token)
    if text.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            _blanked(json.loads(text), "", found)
    for pattern in (_HEADER_LINE, _JSON_PAIR, _PARAMETER):
        text = pattern.sub(lambda match: match[1] + match[2] + _named(match[1], match[3], found), text)
    return text
