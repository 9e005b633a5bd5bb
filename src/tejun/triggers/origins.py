"""The name under which each of a workflow's triggers stores its runs, keys and batches."""

from collections import Counter
from collections.abc import Iterator

from tejun.language import Workflow
from tejun.language.model import Trigger


def by_origin(workflow: Workflow) -> Iterator[tuple[str, Trigger]]:
    repeats: Counter[str] = Counter()
    for trigger in workflow.triggers:
        origin = f"{trigger.kind}:{trigger.name}"
        repeats[origin] += 1
        yield origin + (f" #{repeats[origin]}" if repeats[origin] > 1 else ""), trigger
