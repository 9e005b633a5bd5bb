"""The values that an approval's answer covers: those that are there as it asks, and that later steps read."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tejun.language import Step, Workflow

ValuePath = tuple[Any, ...]
"""The `prefix` of a place, a name there, and the keys under that."""


class StepScope(NamedTuple):
    """A step, and what names mean there. `prefix` starts the paths of its `foreach` element or sub-workflow call."""

    workflow: Workflow
    step: Step
    prefix: str
    lookup: Callable[[str], Any]


class ApprovedValues:
    """`places` are the approval, then each loop and call around it."""

    def __init__(self, places: list[StepScope]) -> None:
        self._places = {place.prefix: place for place in places}

    def paths(self) -> Iterator[ValuePath]:
        from tejun.language.dataflow.downstream_reads import downstream_reads  # Few runs have an approval.

        for prefix, place in self._places.items():
            yield from ((prefix, *path) for path in downstream_reads(place.workflow, place.step))

    def at(self, path: ValuePath) -> Any:
        """Raises `LookupError` if no such value is there yet."""
        prefix, name, *keys = path
        value = self._places[prefix].lookup(name)
        if name == "steps" and value[keys[0]]["status"] in ("pending", "running"):
            raise KeyError(keys[0])
        for key in keys:
            if not isinstance(value, Mapping) and not (isinstance(value, list | tuple) and isinstance(key, int)):
                break  # Only an expression knows how to look inside it, so all of it counts.
            value = value[key]
        return value
