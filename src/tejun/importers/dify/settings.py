"""Reads the maps of an export, in which any key may be absent or null."""

from typing import Any

from tejun.importers.conversion import ExportError
from tejun.language import convert, to_text

Selector = tuple[str, ...]
"""A variable: a node's id or `sys`, `env` or `conversation`, then a name, then keys."""


class Settings:
    """A map whose values are read by type. A value of another type is an error that names its place."""

    def __init__(self, values: dict[str, Any], owner: str, path: str = "") -> None:
        self.values = values
        self._owner = owner
        self._path = path

    def __bool__(self) -> bool:
        return bool(self.values)

    def raw(self, key: str) -> Any:
        return self.values.get(key)

    def text(self, key: str) -> str:
        return str(self._read(key, "string", ""))

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self._read(key, "boolean", default))

    def number(self, key: str, default: float = 0) -> Any:
        return self._read(key, "number", default)

    def elements(self, key: str) -> list[Any]:
        return list(self._read(key, "array", []))

    def map(self, key: str) -> "Settings":
        return Settings(self._read(key, "object", {}), self._owner, f"{self._path}{key}.")

    def maps(self, key: str) -> list["Settings"]:
        numbered = {f"{key}[{number}]": each for number, each in enumerate(self.elements(key))}
        return list(map(Settings(numbered, self._owner, self._path).map, numbered))

    def selector(self, key: str) -> Selector:
        return as_selector(self.raw(key))

    def _read(self, key: str, type: str, default: Any) -> Any:
        value = self.values.get(key)
        try:
            return default if value in (None, "") else convert(value, type)
        except ValueError as error:
            raise ExportError(f"in {self._owner}, `{self._path}{key}` {error}") from None


def as_selector(value: Any) -> Selector:
    return tuple(map(to_text, value)) if isinstance(value, list) else ()


def zero_of(type: str) -> Any:
    """The empty value of one of Dify's types."""
    zeros = {"array": [], "object": {}, "number": 0, "integer": 0, "float": 0, "boolean": False}
    return zeros.get(our_type(type), "")


def our_type(type: str) -> str:
    """The type of a workflow's input that holds one of Dify's types, or "" for any."""
    kind = type.lower().partition("[")[0]
    kind = {"integer": "number", "float": "number", "bool": "boolean", "file": "object"}.get(kind, kind)
    return kind if kind in ("string", "number", "boolean", "array", "object") else ""


def fits(value: Any, type: str) -> bool:
    try:
        return value is None or not our_type(type) or convert(value, our_type(type)) is not None
    except ValueError:
        return False


def constant(value: Any, type: str) -> Any:
    """A value typed into the editor, which keeps numbers, lists and maps as text."""
    if value is None or (value == "" and our_type(type)):
        return zero_of(type)
    return convert(value, our_type(type)) if our_type(type) and fits(value, type) else value
