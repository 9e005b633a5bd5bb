"""A sealed expression carries all of each value that it reads. A loop would store a large one for every element."""

from typing import Any

from tejun.engine.sealed import Sealed, SealedText
from tejun.tasks.secrets import Secrets

from .codec import Unstorable, encode
from .packing import BLOB_CHARACTERS, digest, dumps

_MAX_ELEMENTS, _MAX_DEPTH, _REMEMBERED = 16, 5, 256


class SealedNames:
    """Replaces the large ones by digests, each computed once. The journal only ever compares them."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._digests: dict[int, tuple[Any, Any]] = {}
        """By `id`, with the value, which keeps that id from being used again."""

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
        if (known := self._digests.pop(id(value), None)) is None:
            try:
                known = value, ("digest", digest(dumps(encode(value, self._secrets))))
            except Unstorable:
                known = value, value
        self._digests[id(value)] = known
        if len(self._digests) > _REMEMBERED:
            del self._digests[next(iter(self._digests))]
        return known[1]
