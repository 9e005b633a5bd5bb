"""Digests of the elements that steps in loops act on."""

from hashlib import blake2b
from typing import Any

from tejun.tasks.secrets import Secrets

from .codec import encode
from .packing import dumps

_REMEMBERED = 256


class ElementDigests:
    """The digest of the encoded tuple of a call's elements, outermost first.

    An outer element often holds the inner list, so it is hashed once, and not again for each inner element.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        opening, bracket, closing = dumps(encode((), secrets)).partition("]")
        self._start, self._end = blake2b(opening.encode(), digest_size=16), (bracket + closing).encode()
        # Each entry keeps its elements alive, so that their ids stay theirs.
        self._known: dict[tuple[int, ...], tuple[tuple[Any, ...], blake2b]] = {}

    def __call__(self, elements: tuple[Any, ...]) -> str:
        whole = self._hash(elements).copy()
        whole.update(self._end)
        return whole.hexdigest()

    def _hash(self, elements: tuple[Any, ...]) -> blake2b:
        if not elements:
            return self._start
        key = tuple(map(id, elements))
        entry = self._known.pop(key, None)
        if entry is None:
            entry = elements, self._hash(elements[:-1]).copy()
            entry[1].update(f",{dumps(encode(elements[-1], self._secrets, lossy=True))}".encode())
        self._known[key] = entry
        if len(self._known) > _REMEMBERED:
            del self._known[next(iter(self._known))]
        return entry[1]
