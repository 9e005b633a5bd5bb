"""Reverses `packing`."""

import json
from typing import Any

from tejun.storage.codec import TAG, Speller, decode, tag_of
from tejun.storage.database import Database, StoreError

from .packing import digest

MISSING = "<missing from the journal>"


class Damaged(StoreError):
    """A blob that a run refers to is missing, or is not what was stored."""


class Unpacker:
    """Without `secrets`, for people to read."""

    def __init__(self, database: Database, run: int, secrets: Speller | None) -> None:
        self._database = database
        self._run = run
        self._secrets = secrets
        self._values: dict[str, Any] = {}
        self._texts: dict[str, str] = {}
        """Of the parts of values, only these are shared: a task that changes one row must not change its equal."""

    def unpack(self, pairs: list[list[Any]]) -> dict[Any, Any]:
        return {decode(key, self._secrets): self._unpack(each) for key, each in pairs}

    def expanded(self, stored: Any) -> Any:
        """With each reference replaced by what it refers to, ready to decode. Raises `Damaged`."""
        if type(stored) is list:
            return [self.expanded(each) for each in stored]
        if type(stored) is not dict:
            return stored
        if not _is_reference(stored):
            return {key: self.expanded(each) for key, each in stored.items()}
        if (name := str(stored[TAG])) in self._texts:
            return self._texts[name]
        tag, content, *_ = stored[TAG]
        if tag == "join":
            value = _joined(self.expanded(content))
        else:
            text = self.blob(content)
            value = self.expanded(json.loads(text)) if TAG in text else json.loads(text)
        if type(value) is str:
            self._texts[name] = value
        return value

    def blob(self, name: str) -> str:
        """Its JSON. Raises `Damaged`."""
        sql = "SELECT CAST(content AS BLOB) FROM blobs WHERE run = ? AND digest = ?"
        for [content] in self._database.query(sql, self._run, name):
            if digest(text := content.decode(errors="replace")) == name:
                return str(text)
        raise Damaged(
            f"the journal {self._database.path} has lost this run's inputs or its copy of the workflow; "
            "restore a backup, or start a new run"
        )

    def _unpack(self, stored: Any) -> Any:
        if not _is_reference(stored):
            return self._decoded(stored)
        if (name := str(stored[TAG])) not in self._values:
            self._values[name] = self._decoded(stored)
        return self._values[name]

    def _decoded(self, stored: Any) -> Any:
        try:
            return decode(self.expanded(stored), self._secrets)
        except Damaged:
            if self._secrets is None:
                return MISSING
            raise


def _is_reference(stored: Any) -> bool:
    return tag_of(stored)[:1] in (["blob"], ["join"])


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], str):
        return "".join(pieces)
    if isinstance(pieces[0], dict):
        return {key: each for piece in pieces for key, each in piece.items()}
    return [each for piece in pieces for each in piece]
