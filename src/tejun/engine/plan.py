"""What a run is to do, fixed when it starts."""

from typing import Any, NamedTuple

from tejun.language import Workflow

from .runtime import RunFacts


class Plan(NamedTuple):
    """What is to be run. The journal keeps it, so that a resumed run is the same run."""

    workflow: Workflow
    inputs: dict[str, Any]
    facts: RunFacts
    directory: str
    tasks: tuple[str, ...] = ()
