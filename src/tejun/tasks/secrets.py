"""Reads secrets, and finds them again in text, in every spelling they commonly take on the way."""

import json
import os
import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tejun.language import jsonable

from .errors import PermanentError

MASK = "***"

_SHORT = 4
"""A shorter spelling is masked only as a whole word, or a secret "a" would eat every word with an a."""
_DISTINCTIVE = 8
"""A mere part of a secret, or something computed from one, is masked from this length."""


class Spelling(NamedTuple):
    """One way to write a secret: all that is stored in its place. Text hidden by a task has no name."""

    name: str | None
    form: str


class Secrets:
    """The secrets that one run has come to know. Any thread may use it."""

    def __init__(self, names: Iterable[str] = (), environment: Mapping[str, str] = os.environ) -> None:
        self._environment = environment
        self._values: dict[str, str] = {}
        self._spellings: dict[str, Spelling] = {}
        self._compiled: tuple[int, re.Pattern[str] | None] = (0, None)
        for name in names:
            with suppress(PermanentError):  # The step that reads it will say so.
                self.get(name)

    def __len__(self) -> int:
        """How many spellings are known; it only grows."""
        return len(self._spellings)

    @property
    def names(self) -> list[str]:
        return list(self._values)

    def get(self, name: str) -> str | None:
        """The environment variable `name`, or the contents of the file that `name_FILE` names."""
        if name not in self._values:
            value = self._environment.get(name)
            if not value and (path := self._environment.get(f"{name}_FILE")):
                value = _read(name, path)
            if value is None:
                return None
            self._learn(name, value)
            self._values[name] = value
        return self._values[name]

    def long_ones(self) -> "Secrets":
        """Only those too long to turn up in a text by chance."""
        return Secrets(
            [name for name, value in self._values.items() if len(value) >= 2 * _DISTINCTIVE], self._environment
        )

    def hide(self, text: str) -> None:
        self._learn(None, text)

    def hide_derived(self, value: Any) -> None:
        """Hide what an expression made of a secret, unless masking would find the secret in it anyway."""
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                self.hide_derived(each)
        elif isinstance(value, str) and len(value) >= _DISTINCTIVE and len(self.split(value)) == 1:
            self.hide(value)

    def spell(self, spelling: Spelling) -> str | None:
        """The text for a stored spelling, from the secret as it is now."""
        value = self.get(spelling.name) if spelling.name else None
        return None if value is None else dict(_forms(value)).get(spelling.form, "")

    def split(self, text: str) -> list[str | Spelling]:
        """The text, cut at each secret in it: plain parts at the even positions, spellings between."""
        pattern = self._pattern()
        if pattern is None or not any(spelling in text for spelling in list(self._spellings)):
            return [text]
        return [self._spellings[part] if n % 2 else part for n, part in enumerate(pattern.split(text))]

    def mask_text(self, text: str) -> str:
        return "".join(part if isinstance(part, str) else MASK for part in self.split(text))

    def mask(self, value: Any) -> Any:
        """The value as JSON values, with every secret in it masked."""
        return self._masked(jsonable(value)) if self else jsonable(value)

    def is_secret_number(self, value: Any) -> bool:
        """Whether this is a secret made of digits, converted to a number on the way."""
        return type(value) is int and 10**_SHORT <= value < 10**100 and str(value) in self._spellings

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.mask_text(key): self._masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._masked(each) for each in value]
        if isinstance(value, str):
            return self.mask_text(value)
        return MASK if self.is_secret_number(value) else value

    def _learn(self, name: str | None, value: str) -> None:
        for form, text in _forms(value):
            if text.strip():
                self._spellings.setdefault(text, Spelling(name, form))

    def _pattern(self) -> re.Pattern[str] | None:
        if self._compiled[0] != len(self):
            texts = sorted(self._spellings, key=len, reverse=True)
            whole_word = "(?<![A-Za-z0-9]){}(?![A-Za-z0-9])"
            choices = (("{}" if len(text) >= _SHORT else whole_word).format(re.escape(text)) for text in texts)
            self._compiled = len(texts), re.compile(f"({'|'.join(choices)})")
        return self._compiled[1]


def read_secret(name: str) -> str | None:
    """What `${secrets.NAME}` gives, outside any run. In a task, `ctx.secret` also masks it."""
    return Secrets().get(name)


def _read(name: str, path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read().removesuffix("\n")
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8 text")
        raise PermanentError(f"cannot read the secret {name} from {path}, named by {name}_FILE: {reason}") from None


def _forms(value: str) -> Iterator[tuple[str, str]]:
    """Each spelling under the name that the journal keeps it by."""
    from urllib.parse import quote, quote_plus

    raw = value.encode(errors="surrogateescape")
    yield "plain", value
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
    encodings = {"base64": b2a_base64(raw, newline=False).decode()}
    for shift in range(3):
        # Inside a longer base64 text, these characters depend on the secret alone.
        inner = b2a_base64(bytes(shift) + raw).decode()[(shift * 4 + 2) // 3 : (shift + len(raw)) * 4 // 3]
        if len(inner) >= _DISTINCTIVE:
            encodings[f"base64-{shift}"] = inner
    for form, text in encodings.items():
        yield form, text
        yield f"{form}-url", text.replace("+", "-").replace("/", "_")
    for number, line in enumerate(value.splitlines() if "\n" in value else ()):
        if len(line.strip()) >= _DISTINCTIVE:
            yield f"line-{number}", line.strip()
