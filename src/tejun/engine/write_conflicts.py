"""Notices when elements or branches that run at once would overwrite each other's file.

It goes by the calls, not by the disk or the clock, so it finds the same on every run, replay and runtime.
"""

import os
from typing import Any, NamedTuple

from tejun.language.values import is_true, to_json

from .failure import Failed, Failure
from .runtime import Call
from .sealed import Sealed, SealedText

Writers = dict[str, dict[int | None, dict[str, str]]]
"""By file, then by a hash of what is written (None for appending), then by lane: the call that writes it."""


class Lane(NamedTuple):
    """One of the elements or branches that share `writers`. It starts only when those in `after` have ended."""

    writers: Writers
    name: str
    after: tuple[str, ...] = ()


def claim_file(call: Call, lanes: tuple[Lane, ...], directory: str) -> None:
    """Raises `Failed` if another lane writes the call's file, unless both append or both write the same."""
    name = call.definition.traits.overwrites
    if not isinstance(path := call.inputs.get(name), str | Sealed | SealedText):
        return
    file = os.path.normpath(os.path.join(directory, _spelt(path)))
    others = {key: _spelt(value) for key, value in call.inputs.items() if key != name}
    content = None if is_true(call.inputs.get("append")) else hash(tuple(sorted(others.items())))
    for lane in lanes:
        for written, calls in lane.writers.get(file, {}).items():
            rivals = (at for other, at in calls.items() if other != lane.name and other not in lane.after)
            if written != content and (rival := next(rivals, None)):
                message = (
                    f'"{rival}" also writes {path}, and as the two run at once, one would overwrite the other; '
                    "give each a file of its own, as with ${index}, or have both append"
                )
                raise Failed(Failure(message, "InputError").at(call.definition.node.find("inputs", name).key_at))
    for lane in lanes:
        lane.writers.setdefault(file, {}).setdefault(content, {})[lane.name] = call.path


def _spelt(value: Any) -> str:
    if isinstance(value, SealedText):
        return "".join(map(_spelt, value.parts))
    if isinstance(value, Sealed):
        return f"{value}{hash(to_json(value.names))}"
    return value if isinstance(value, str) else to_json(value)
