"""Maps of values as a run's rows hold them. A large value is stored once, and referred to by its digest."""

import json
from collections.abc import Callable, Mapping
from hashlib import blake2b
from typing import Any

from tejun.tasks.secrets import Secrets

from .codec import TAG, Speller, decode, encode
from .database import Database, StoreError

BLOB_CHARACTERS = 512

dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


class Damaged(StoreError):
    """A blob that a run refers to is missing, or is not what was stored."""


class Packer:
    """Gives each new blob's digest and text to `write_blob`, before it returns anything that refers to it."""

    def __init__(self, secrets: Secrets, write_blob: Callable[[str, str], None], salt: str = "") -> None:
        self.secrets = secrets
        self._salt = salt
        self._write_blob = write_blob
        self._written: set[str] = set()
        self._last_large: tuple[object, int, Any] = (None, 0, None)

    def pack(self, values: Mapping[Any, Any], *, lossy: bool = False) -> list[list[Any]]:
        """Pairs of key and value. Raises `Unstorable`, unless `lossy`."""
        if not self.secrets and all(map(_is_small, values)) and all(map(_is_small, values.values())):
            return list(map(list, values.items()))
        return [[self._encode(key, lossy), self._pack(each, lossy)] for key, each in values.items()]

    def _encode(self, value: Any, lossy: bool) -> Any:
        return encode(value, self.secrets, lossy=lossy, salt=self._salt)

    def _pack(self, value: Any, lossy: bool) -> Any:
        last, secrets_known, reference = self._last_large
        if value is last and secrets_known == len(self.secrets):
            return reference
        encoded = self._encode(value, lossy)
        small = len(encoded) < BLOB_CHARACTERS if type(encoded) is str else type(encoded) not in (list, dict)
        if small or len(text := dumps(encoded)) < BLOB_CHARACTERS:
            return encoded
        if (name := digest(text)) not in self._written:
            self._write_blob(name, text)
            self._written.add(name)
        reference = {TAG: ["blob", name]}
        if type(encoded) is str or type(value) is bytes:  # Handed from step to step, it need not be read again.
            self._last_large = value, len(self.secrets), reference
        return reference


def _is_small(value: Any) -> bool:
    """Most keys and values are stored just as they are."""
    return len(value) < BLOB_CHARACTERS if type(value) is str else type(value) is int and -(2**63) <= value < 2**63


class Unpacker:
    """Reverses `Packer`. Without `secrets`, for people to read."""

    def __init__(self, database: Database, run: int, secrets: Speller | None) -> None:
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
            self._blobs[name] = self._read_blob(name)
        return self._blobs[name]

    def blob(self, name: str) -> Any:
        """A blob as it is stored, or None if it is lost."""
        sql = "SELECT CAST(content AS BLOB) FROM blobs WHERE run = ? AND digest = ?"
        for [content] in self._database.query(sql, self._run, name):
            if digest(text := content.decode(errors="replace")) == name:
                return json.loads(text)
        return None

    def _read_blob(self, name: str) -> Any:
        if (stored := self.blob(name)) is not None:
            return decode(stored, self._secrets)
        if self._secrets is None:
            return "<missing from the journal>"
        raise Damaged(
            f"the journal {self._database.path} has lost this run's inputs or its copy of the workflow; "
            "restore a backup, or start a new run"
        )
