"""Digests that stand for large values in a call's record. A loop meets the same value often, and hashes it once."""

from collections.abc import Callable, Hashable
from hashlib import blake2b
from typing import Any, Generic, TypeVar

from tejun.engine.sealed import Sealed, SealedText
from tejun.storage.codec import Unstorable, encode
from tejun.tasks.masking.secrets import Secrets

from .packing import BLOB_CHARACTERS, digest, dumps

_MAX_ELEMENTS, _MAX_DEPTH, _REMEMBERED = 16, 5, 256
T = TypeVar("T")


class _IdentityCache(Generic[T]):
    """The latest results, by a key made of ids. It keeps each argument alive, so that no id is reused."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Any, T]] = {}

    def get(self, key: Hashable, compute: Callable[[Any], T], argument: Any) -> T:
        entry = self._entries.pop(key, None) or (argument, compute(argument))
        self._entries[key] = entry
        if len(self._entries) > _REMEMBERED:
            del self._entries[next(iter(self._entries))]
        return entry[1]


class ElementDigests:
    """The digest of the encoded tuple of a call's elements, outermost first.

    An outer element often holds the inner list, so it is hashed once, and not again for each inner element.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        opening, bracket, closing = dumps(encode((), secrets)).partition("]")
        self._start, self._end = blake2b(opening.encode(), digest_size=16), (bracket + closing).encode()
        self._hashes: _IdentityCache[blake2b] = _IdentityCache()

    def __call__(self, elements: tuple[Any, ...]) -> str:
        whole = self._hash(elements).copy()
        whole.update(self._end)
        return whole.hexdigest()

    def _hash(self, elements: tuple[Any, ...]) -> blake2b:
        return self._hashes.get(tuple(map(id, elements)), self._hash_anew, elements) if elements else self._start

    def _hash_anew(self, elements: tuple[Any, ...]) -> blake2b:
        state = self._hash(elements[:-1]).copy()
        state.update(f",{dumps(encode(elements[-1], self._secrets, lossy=True))}".encode())
        return state


class SealedDigests:
    """Replaces the large values that a sealed expression carries by digests, as the journal only compares them.

    Otherwise a loop would store all of each such value for every element.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._digests: _IdentityCache[Any] = _IdentityCache()

    def shortened(self, value: Any) -> Any:
        if isinstance(value, Sealed):
            return Sealed(value.text, self._short(value.names, _MAX_DEPTH))
        if isinstance(value, SealedText):
            return SealedText(self.shortened(value.parts))
        if type(value) is dict:
            return {key: self.shortened(each) for key, each in value.items()}
        return [self.shortened(each) for each in value] if type(value) is list else value

    def _short(self, value: Any, depth: int) -> Any:
        if isinstance(value, str | bytes):
            return value if len(value) < 8 * BLOB_CHARACTERS else self._digest(value)
        if not isinstance(value, dict | list | tuple):
            return value
        if len(value) > _MAX_ELEMENTS or not depth:
            return self._digest(value)
        if isinstance(value, dict):
            return {key: self._short(each, depth - 1) for key, each in value.items()}
        return [self._short(each, depth - 1) for each in value] if isinstance(value, list) else value

    def _digest(self, value: Any) -> Any:
        return self._digests.get(id(value), self._digest_anew, value)

    def _digest_anew(self, value: Any) -> Any:
        try:
            return "digest", digest(dumps(encode(value, self._secrets)))
        except Unstorable:
            return value
