"""The beginnings of stored values, for people. Only the blobs that a beginning needs are read."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tejun.storage.codec import decode, tag_of
from tejun.storage.database import Database
from tejun.tasks.masking.secrets import MASK

from .unpacking import MISSING, Damaged, Unpacker

_LONGEST_BLOB = 4_000_000
"""Format 1 kept a value of any size in one."""
_MAX_DEPTH = 40


class Cut(str):
    """Stands where something was left out of a preview: for the whole text, or for the rest of a list or map."""


def is_cut(value: Any) -> bool:
    """Whether anything was left out of this preview."""
    if isinstance(value, dict | list):
        return any(map(is_cut, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Cut)


class _TooLong(Exception):
    pass


class Previewer:
    """Like an `Unpacker` for people, but it cuts each value to about so many `characters`. With 0 it gives none."""

    def __init__(self, database: Database, run: int, characters: int) -> None:
        self._database = database
        self._run = run
        self._characters = self._room = characters

    def unpack(self, pairs: list[list[Any]]) -> dict[Any, Any]:
        return {decode(key, None): self._preview(each) for key, each in pairs} if self._characters else {}

    def _preview(self, stored: Any) -> Any:
        self._room = self._characters
        try:
            return self._value(stored, 0)
        except Damaged:
            return MISSING
        except _TooLong:
            return Cut("<too long to preview>")

    def _value(self, stored: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            return Cut("…")
        match tag_of(stored := self._opened(stored)):
            case ["join", _, length]:
                return self._beginning(self._pieces(stored), length, depth)
            case ["bytes", text] if (length := self._length(text)) > self._room:
                return Cut(f"<about {length * 3 // 4:,} bytes>")
            case ["text", *parts]:
                texts = (self._pieces(part) if not isinstance(part, list) else [MASK] for part in parts)
                length = sum(len(MASK) if isinstance(part, list) else self._length(part) for part in parts)
                return self._beginning(chain.from_iterable(texts), length, depth)
            case ["tuple" | "set" | "frozenset", *elements] if elements:
                return self._beginning(iter([elements]), len(elements), depth)
            case ["object", _, fields]:
                return self._value(fields, depth + 1)
            case ["map", *pairs]:
                keyed = {self._whole(key): each for key, each in map(self._opened, pairs[: self._characters])}
                return self._beginning(iter([keyed]), len(pairs), depth)
            case [_, *_]:
                stored = self._whole(stored)
        if isinstance(stored, str | list | dict):
            return self._beginning(iter([stored]), len(stored), depth)
        self._room -= 8
        return stored

    def _beginning(self, pieces: Iterator[Any], length: int, depth: int) -> Any:
        first = next(pieces)
        pieces = chain([first], pieces)
        self._room -= 2
        if isinstance(first, str):
            return self._text(pieces, length)
        is_map, shown = isinstance(first, dict), dict[Any, Any]()
        elements = (
            chain.from_iterable(piece.items() for piece in pieces) if is_map else enumerate(chain.from_iterable(pieces))
        )
        for key, each in elements:
            self._room -= len(str(key)) if is_map else 0
            shown[key] = self._value(each, depth + 1)
            if self._room <= 0:
                break
        if len(shown) < length:
            shown["…"] = Cut(f"… and {length - len(shown):,} more")
        return shown if is_map else list(shown.values())

    def _text(self, pieces: Iterator[str], length: int) -> str:
        text, room = "", max(self._room, 40)
        for piece in pieces:
            if len(text := text + piece[: room - len(text)]) == room:
                break
        self._room -= len(text)
        return text if len(text) == length else Cut(f"{text}… and {length - len(text):,} more characters")

    def _pieces(self, stored: Any) -> Iterator[Any]:
        """Those of a text, list or map, as they are needed. The list of the pieces may be in pieces itself."""
        match tag_of(stored := self._opened(stored)):
            case ["join", pieces, _]:
                yield from map(self._opened, chain.from_iterable(self._pieces(pieces)))
            case _:
                yield stored

    def _length(self, stored: Any) -> int:
        return int(tagged[2]) if (tagged := tag_of(stored := self._opened(stored))) else len(stored)

    def _whole(self, stored: Any) -> Any:
        return Unpacker(self._database, self._run, None).unpack([["", stored]])[""]

    def _opened(self, stored: Any) -> Any:
        match tag_of(stored):
            case ["blob", name]:
                sql = "SELECT 1 FROM blobs WHERE run = ? AND digest = ? AND length(content) > ?"
                if self._database.query(sql, self._run, name, _LONGEST_BLOB):
                    raise _TooLong
                return json.loads(Unpacker(self._database, self._run, None).blob(name))
        return stored
