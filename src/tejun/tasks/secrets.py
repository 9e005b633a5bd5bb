"""Reads secrets, and finds them again in text, in every spelling they commonly take on the way."""

import json
import os
import threading
from binascii import b2a_base64
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from tejun.language import ExpressionError, Position, Source, Workflow, WorkflowError, evaluate, jsonable
from tejun.language.expressions import parse_expression

from .credentials import DISTINCTIVE, is_credential_variable, url_passwords
from .errors import PermanentError
from .text_finder import SHORT, TextFinder

MASK = "***"


class Spelling(NamedTuple):
    """One way to write a secret. `number` is the secret's place among those that the run knows.

    `name` says where to find the secret again: it is a variable's name, an expression in `${}`, empty for one that
    the run must come across again, or None for text that a task hid.
    """

    name: str | None
    form: str
    number: int


class SecretChanged(WorkflowError):
    """A stored value holds a secret whose text at that time cannot be had."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.secret = f"the secret {name}" if name else "a secret"
        super().__init__(f"a stored value holds {self.secret} as it was then, which is not its value now")


class Secrets:
    """The secrets that one run has come to know. Any thread may use it."""

    salt = ""
    """If set, every stored spelling is stamped with it."""

    def __init__(self, names: Iterable[str] = (), environment: Mapping[str, str] = os.environ) -> None:
        self.readers: WeakValueDictionary[str, set[str]] = WeakValueDictionary()
        """Put a set here under a step's path, and it gets the name of each secret that its task asks for."""
        self._environment = environment
        self._values: dict[str, str] = {}
        self._known: list[str] = []
        self._adding = threading.Lock()
        self._names_by_value: dict[str, str | None] = {}
        self._spellings: dict[str, Spelling] = {}
        self._finder = TextFinder()
        self._by_stamp: dict[str, str] = {}
        self._stamped: dict[str, int] = {}
        """For each salt, how many of `_known` are in `_by_stamp`."""
        for name in names:
            with suppress(PermanentError):  # The step that reads it will say so.
                self.get(name)

    @classmethod
    def of(cls, workflow: Workflow) -> "Secrets":
        """Those that the workflow names, and the credentials among the `env` values that it reads."""
        secrets = cls(workflow.names_read("secrets"))
        secrets.hold_env(workflow)
        return secrets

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
            self.hold(url_passwords(value), f"${{secrets[{name!r}]}}")
            self._values[name] = value
        return self._values[name]

    def hide(self, text: str) -> None:
        """Mask text that a replay will not come across again, so that a value that holds it cannot be stored."""
        self._learn(None, text)

    def hold(self, texts: Iterable[str], name: str = "") -> None:
        """Mask texts that a replay will come across again, or can compute from the expression `name`."""
        for text in texts:
            self._learn(name, text)

    def hold_env(self, workflow: Workflow) -> None:
        for name in sorted(workflow.names_read("env")):
            value = self._environment.get(name, "")
            if is_credential_variable(name, value):
                self.get(name)
            else:
                self.hold(url_passwords(value), f"${{env[{name!r}]}}")

    def hold_derived(self, value: Any, name: str) -> None:
        """Hold what an expression made of a secret, unless masking would find the secret in it anyway."""
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                self.hold_derived(each, name)
        elif isinstance(value, str) and len(value) >= DISTINCTIVE and not self.spans(value):
            self._learn(name, value)

    def stamp(self, spelling: Spelling, salt: str) -> str:
        """A salted digest, by which to tell later whether a text is this same secret."""
        return stamp_of(self._known[spelling.number], salt)

    def spell(self, name: str, form: str, stamp: str = "") -> str:
        """The text of a stored spelling. With no stamp, it is made from the secret as it is now."""
        value = None
        if name.startswith("${"):
            self._derive(name)
        elif name and (value := self.get(name)) is None and not self._find(stamp):
            raise WorkflowError(f"a stored value holds the secret {name}, which is not set now; set it")
        if (value := self._find(stamp) if stamp else value) is None:
            raise SecretChanged(name)
        return dict(_forms(value)).get(form, "")

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each secret in the text starts and ends."""
        return self._finder.spans(text) if self._spellings else []

    def split(self, text: str) -> list[str | Spelling]:
        """The text, cut at each secret in it: plain parts at the even positions, spellings between."""
        parts: list[str | Spelling] = []
        position = 0
        for start, end in self.spans(text):
            parts += text[position:start], self._spellings[text[start:end]]
            position = end
        return [*parts, text[position:]]

    def mask_text(self, text: str) -> str:
        return "".join(part if isinstance(part, str) else MASK for part in self.split(text))

    def mask(self, value: Any) -> Any:
        """The value as JSON values, with every secret in it masked."""
        return self._masked(jsonable(value)) if self else jsonable(value)

    def is_secret_number(self, value: Any) -> bool:
        """Whether this is a secret made of digits, converted to a number on the way."""
        return type(value) is int and 10 ** (SHORT - 1) <= value < 10**100 and str(value) in self._spellings

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.mask_text(key): self._masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._masked(each) for each in value]
        if isinstance(value, str):
            return self.mask_text(value)
        return MASK if self.is_secret_number(value) else value

    def _learn(self, name: str | None, value: str) -> None:
        if value in self._names_by_value and _rank(name) <= _rank(self._names_by_value[value]):
            return
        self._names_by_value[value] = name
        with self._adding:
            number = len(self._known)
            self._known.append(value)
        for form, text in _forms(value):
            known = self._spellings.get(text)
            if text.strip() and (known is None or _rank(name) > _rank(known.name)):
                self._spellings[text] = Spelling(name, form, number)
                self._finder.add(text)

    def _find(self, stamp: str) -> str | None:
        if stamp and stamp not in self._by_stamp:
            salt, count = stamp.rpartition(":")[0], len(self._known)
            for value in self._known[self._stamped.get(salt, 0) : count]:
                self._by_stamp[stamp_of(value, salt)] = value
            self._stamped[salt] = count
        return self._by_stamp.get(stamp)

    def _derive(self, name: str) -> None:
        """Come to know what the expression `name` makes of today's secrets."""
        expression = parse_expression(name[2:-1], Position(Source("")))
        read = {path[1]: self.get(path[1]) for path in expression.reads if path[0] == "secrets"}
        if unset := [each for each, value in read.items() if value is None]:
            raise WorkflowError(f"a stored value holds a part of the secret {unset[0]}, which is not set now; set it")
        with suppress(ExpressionError):  # Then the secret has changed, which the caller finds.
            self.hold_derived(evaluate(expression, {"secrets": read}.__getitem__), name)


def stamp_of(value: str, salt: str) -> str:
    from hashlib import blake2b

    return f"{salt}:" + blake2b(f"{salt}:{value}".encode(errors="surrogatepass"), digest_size=8).hexdigest()


def _rank(name: str | None) -> int:
    """A text that is known in two ways goes by the name that finds it again most surely."""
    return 0 if name is None else 1 if not name else 2 if name.startswith("${") else 3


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
        if len(inner) >= DISTINCTIVE:
            encodings[f"base64-{shift}"] = inner
    for form, text in encodings.items():
        yield form, text
        yield f"{form}-url", text.replace("+", "-").replace("/", "_")
    for number, line in enumerate(value.splitlines() if "\n" in value else ()):
        if len(line.strip()) >= DISTINCTIVE:
            yield f"line-{number}", line.strip()
