"""Where a step or a call is in a workflow, told from its name and path alone."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from tejun.language import Step, Workflow


def step_of(key: str) -> str:
    """`fetch` for `fetch[2]`."""
    return re.sub(r"(\[(0|[1-9][0-9]*)\])+\Z", "", key)


def key_of(step: str, path: str) -> str:
    """A step's name with the element of each loop around it. Calls under one key never overlap in time."""
    return step + "".join(re.findall(r"\[\d+\]", path))


def rank_of(path: str) -> list[tuple[int, int]]:
    """Sorts one step's calls as they would come with no concurrency."""
    parts = (re.search(r"(?:@(\d+))?(?:\[(\d+)\])?\Z", part) for part in path.split("/"))
    return [(int(part[1] or 1), int(part[2] or 0)) for part in parts if part]


def file_of(workflow: Workflow, name: str) -> Workflow:
    """The workflow that has the last step of `parent/child`."""
    for parent in name.split("/")[:-1]:
        workflow = workflow.files[workflow.all_steps[parent].workflow]
    return workflow


class Nesting:
    """The blocks and sub-workflow steps around each step of a workflow."""

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self._parents = {
            (file.path, child): step
            for file in workflow.files.values()
            for step in file.all_steps.values()
            for steps in step.lists
            for child in steps.steps
        }

    def chain(self, name: str) -> Iterator[tuple[str, Step]]:
        """The name and definition of everything around a step, outermost first, and last of the step."""
        workflow, prefix = self.workflow, ""
        for step_id in name.split("/"):
            around = [workflow.all_steps[step_id]]
            while parent := self._parents.get((workflow.path, around[-1].id)):
                around.append(parent)
            yield from ((prefix + step.id, step) for step in reversed(around))
            workflow, prefix = workflow.files.get(around[0].workflow, workflow), f"{prefix}{step_id}/"

    def loops(self, name: str) -> list[tuple[str, Step]]:
        return [(each, step) for each, step in self.chain(name) if step.foreach is not None]

    def in_written_order(self, names: list[str]) -> list[str]:
        """A path with the steps of each `parallel` block branch by branch, however they were interleaved."""
        return _untangled([(name, self._lanes(name)) for name in names])

    def _lanes(self, name: str) -> list[tuple[int, int]]:
        """Where the branch starts in its file, for each `parallel` block that a step is inside."""
        steps = [step for _, step in self.chain(name)]
        return [(branch.at.line, branch.at.column) for block, branch in pairwise(steps) if block.kind == "parallel"]


def _untangled(entries: list[tuple[str, list[tuple[int, int]]]]) -> list[str]:
    names: list[str] = []
    for inside, run in groupby(entries, lambda entry: bool(entry[1])):
        if not inside:
            names += [name for name, _ in run]
            continue
        for _, branch in groupby(sorted(run, key=lambda entry: entry[1][0]), lambda entry: entry[1][0]):
            names += _untangled([(name, lanes[1:]) for name, lanes in branch])
    return names
