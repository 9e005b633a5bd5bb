"""What a run is to do, fixed when it starts."""

from typing import Any, NamedTuple
from zlib import crc32

from tejun.language import Workflow

from .runtime import RunFacts


class Version(NamedTuple):
    """The code that a run was executed with: its Git `commit`, if any, and a digest of each of its Python `files`."""

    commit: str | None
    files: dict[str, str]

    @property
    def python(self) -> str | None:
        """One short digest of all the files."""
        return f"{crc32(ascii(sorted(self.files.items())).encode()):08x}" if self.files else None

    def __str__(self) -> str:
        parts = (self.commit and f"commit {self.commit[:10]}", self.python and f"Python {self.python}")
        return ", ".join(filter(None, parts))

    def python_changed_since(self, earlier: "Version") -> list[str]:
        return [name for name, digest in self.files.items() if earlier.files.get(name, digest) != digest]


class Plan(NamedTuple):
    """What is to be run. The journal keeps it, so that a resumed run is the same run."""

    workflow: Workflow
    inputs: dict[str, Any]
    facts: RunFacts
    directory: str
    tasks: tuple[str, ...] = ()
    versions: tuple[Version, ...] = ()
    """What it started with, and then each other that it went on with."""
    until: str = ""
    """The step after which it stops, unless it has stopped there already."""
    reuse: tuple[str, ...] = ()
    """The runs whose results it takes where they still match, the latest first."""
