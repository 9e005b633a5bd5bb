"""Maps of values as a run's rows hold them. A large value is stored once, and referred to by its digest."""

import json
import sqlite3
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from tejun.tasks.secrets import Secrets

from .codec import TAG, decode, encode
from .database import Database

BLOB_CHARACTERS = 512

dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


class Packer:
    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self._unwritten: dict[str, str] = {}
        self._written: set[str] = set()
        self._last_large: tuple[object, int, Any] = (None, 0, None)

    def pack(self, values: Mapping[Any, Any], *, lossy: bool = False) -> list[list[Any]]:
        """Pairs of key and value. Raises `Unstorable`, unless `lossy`."""
        if not self.secrets and all(map(_is_small, values)) and all(map(_is_small, values.values())):
            return list(map(list, values.items()))
        return [[encode(key, self.secrets, lossy=lossy), self._pack(each, lossy)] for key, each in values.items()]

    def masking(self, secrets: Secrets) -> "Packer":
        """A packer that looks for other secrets, and whose blobs are written with ours."""
        other = Packer(secrets)
        other._unwritten = self._unwritten
        return other

    def write_blobs(self, connection: sqlite3.Connection, run: int) -> None:
        if self._unwritten:
            rows = [(run, *blob) for blob in self._unwritten.items()]
            connection.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", rows)
            self._written.update(self._unwritten)
            self._unwritten.clear()

    def _pack(self, value: Any, lossy: bool) -> Any:
        last, secrets_known, reference = self._last_large
        if value is last and secrets_known == len(self.secrets):
            return reference
        encoded = encode(value, self.secrets, lossy=lossy)
        small = len(encoded) < BLOB_CHARACTERS if type(encoded) is str else type(encoded) not in (list, dict)
        if small or len(text := dumps(encoded)) < BLOB_CHARACTERS:
            return encoded
        if (name := digest(text)) not in self._written:
            self._unwritten[name] = text
        reference = {TAG: ["blob", name]}
        if type(encoded) is str or type(value) is bytes:  # Handed from step to step, it need not be read again.
            self._last_large = value, len(self.secrets), reference
        return reference


def _is_small(value: Any) -> bool:
    """Most keys and values are stored just as they are."""
    return len(value) < BLOB_CHARACTERS if type(value) is str else type(value) is int and -(2**63) <= value < 2**63


class Unpacker:
    """Reverses `Packer`. Without `secrets`, for people to read."""

    def __init__(self, database: Database, run: int, secrets: Secrets | None) -> None:
        self._database = database
        self._run = run
        self._secrets = secrets
        self._blobs: dict[str, Any] = {}

    def unpack(self, pairs: list[list[Any]]) -> dict[Any, Any]:
        return {decode(key, self._secrets): self._unpack(each) for key, each in pairs}

    def _unpack(self, stored: Any) -> Any:
        if type(stored) is not dict or stored.get(TAG, [None])[0] != "blob":
            return decode(stored, self._secrets)
        name = stored[TAG][1]
        if name not in self._blobs:
            [row] = self._database.query("SELECT content FROM blobs WHERE run = ? AND digest = ?", self._run, name)
            self._blobs[name] = decode(json.loads(row["content"]), self._secrets)
        return self._blobs[name]
