"""Puts secrets back into what was stored, and never a changed one into text that a task returned."""

import json
import os
import re
from base64 import b64decode
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tejun.engine.runtime import Call
from tejun.language import WorkflowError
from tejun.storage.codec import TAG, Speller, encode
from tejun.storage.database import Database
from tejun.tasks.masking.secrets import SecretChanged, Secrets, stamp_of

from .unpacking import Damaged, Unpacker

_NONE = Secrets(environment={})


class Unchanged:
    """Spells only what is known to be the text that was stored.

    Format 1 has no stamps, so there a secret may be a word that was in the text by chance. It is taken for the secret
    only if the step was `given` it: that is any text of the step's inputs in which the secret's name would stand.
    """

    def __init__(self, secrets: Secrets, given: str = "") -> None:
        self._secrets = secrets
        self._given = given

    def spell(self, name: str, form: str, stamp: str = "") -> str:
        text = self._secrets.spell(name, form, stamp)
        if not (stamp or re.search(rf"\b{re.escape(name)}\b", self._given)):
            raise SecretChanged(name)
        return text


def restore_env(stored: Iterable[Any], decode: Callable[[Any], Any]) -> dict[str, str]:
    """A run's `env`, from pairs of name and stored value. One that held a secret which has changed is read afresh."""
    env = {}
    for name, value in stored:
        try:
            env[name] = decode(value)
        except WorkflowError:
            if name not in os.environ:
                raise WorkflowError(
                    f"env.{name} holds a secret, so it was not stored with the run, and it is not set now; set it"
                ) from None
            env[name] = os.environ[name]
    return env


def restore_result(
    stored: Iterable[Any], decode: Callable[[Any, Speller | None], Any], speller: Speller, call: Call
) -> dict[str, Any]:
    """A result, from pairs of key and stored value. Raises `SecretChanged`, unless nothing can read that part."""
    outputs = {}
    for stored_key, value in stored:
        key = decode(stored_key, speller)
        try:
            outputs[key] = decode(value, speller)
        except SecretChanged:
            if call.workflow.can_read_result(call.definition, key):
                raise
            outputs[key] = decode(value, None)
    return outputs


class Restorer:
    """Reads one run's records by the secrets that it knows by now."""

    def __init__(self, database: Database, run: int, secrets: Secrets, shortened: Callable[[Any], Any]) -> None:
        self._unpacker = partial(Unpacker, database, run)
        self._secrets = secrets
        self._shortened = shortened

    def outputs(self, stored: list[list[Any]], stored_call: str, call: Call) -> dict[str, Any]:
        def decode(value: Any, speller: Speller | None) -> Any:
            return self._unpacker(speller).unpack([["", value]])[""]

        return restore_result(stored, decode, Unchanged(self._secrets, stored_call), call)

    def is_same_call(self, stored_call: str, call: Call) -> bool:
        """Whether they differ only in which secret stands at a place, or in what was known to be a secret."""
        if not self._secrets and not call.definition.has_secrets and TAG not in stored_call:
            return False
        inputs, config = ([[*pair] for pair in sorted(each.items())] for each in (call.inputs, call.config))
        try:
            stored = self._unpacker(None).expanded(json.loads(stored_call)[:4])
        except Damaged:
            return False
        now = [call.definition.module, inputs, config, call.cleanup]
        # Format 1 has the names of a sealed expression whole.
        return any(self._matches(stored, encode(each, _NONE, lossy=True)) for each in (self._shortened(now), now))

    def _matches(self, stored: Any, now: Any) -> bool:
        """`now` is encoded with its secrets left in."""
        match stored.get(TAG) if type(stored) is dict else None:
            case ["text", *parts]:
                return isinstance(now, str) and self._text_matches(parts, now)
            case ["secret-number", text]:
                return type(now) is int and self._matches(text, str(now))
            case ["secret-bytes", text] if type(now) is dict and now.get(TAG, [""])[0] == "bytes":
                return self._matches(text, b64decode(now[TAG][1]).decode(errors="surrogateescape"))
            case ["map", *pairs] if type(now) is dict and TAG not in now:
                return self._matches(pairs, [list(pair) for pair in now.items()])
            case ["lost", *_]:
                return False
        if isinstance(stored, list) and isinstance(now, list):
            return len(stored) == len(now) and all(map(self._matches, stored, now))
        if isinstance(stored, dict) and isinstance(now, dict):
            return list(stored) == list(now) and all(map(self._matches, stored.values(), now.values()))
        return bool(stored == now) and (type(stored) is type(now) or isinstance(now, str))

    def _text_matches(self, parts: list[Any], text: str) -> bool:
        ends, position = dict(self._secrets.spans(text)), 0
        for part, following in zip(parts, [*parts[1:], None], strict=True):
            if isinstance(part, str):
                end = position + len(part) if text.startswith(part, position) else None
            else:
                end = ends.get(position) or _end_of_old_secret(part, text, position, following)
            if end is None:
                return False
            position = end
        return position == len(text)


def _end_of_old_secret(slot: list[str], text: str, start: int, following: Any) -> int | None:
    """What is a secret no longer may be there still, as the ordinary word that it always was."""
    if len(slot) == 3:
        salt = slot[2].rpartition(":")[0]
        for end in range(start + 1, min(start + 200, len(text)) + 1):
            is_followed = not isinstance(following, str) or text.startswith(following, end)
            if is_followed and stamp_of(text[start:end], salt) == slot[2]:
                return end
    return None
