"""A run's secret inputs wait in a file that only its owner can read, beside the journal, while the run can go on."""

import json
import os
from contextlib import suppress

from tejun.storage.database import StoreError

BATCHES = "batches"
"""In place of a run's id: those written in the workflows whose batches wait."""


def keep(directory: str, run_id: str, texts: list[str]) -> None:
    """Add to those that are kept. They are on disk before the journal says that the run exists."""
    kept, path = read(directory, run_id), _path(directory, run_id)
    if set(texts) <= set(kept):
        return
    try:
        with open(f"{path}.new", "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            json.dump(list(dict.fromkeys(kept + texts)), file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)
    except OSError as error:
        with suppress(OSError):
            os.remove(f"{path}.new")
        raise StoreError(f"cannot keep the run's secret inputs in {path}: {error.strerror}") from None


def read(directory: str, run_id: str) -> list[str]:
    """Empty if there are none, or they are lost: what needs one then says so."""
    try:
        with open(_path(directory, run_id)) as file:
            return list(json.load(file))
    except (OSError, ValueError):
        return []


def remove(directory: str, run_id: str) -> None:
    for ending in ("", ".new"):
        with suppress(OSError):  # The next `prune` tries again.
            os.remove(_path(directory, run_id) + ending)


def runs_with_files(directory: str) -> set[str]:
    return {name.partition(".")[0] for name in os.listdir(directory) if name.endswith((".secrets", ".secrets.new"))}


def _path(directory: str, run_id: str) -> str:
    return os.path.join(directory, f"{run_id}.secrets")
