"""What the steps after a step can read of the values that are there at that step, worked out from the edges.

A value that is sure to be set anew before it is read is left out.
"""

from collections.abc import Iterable
from typing import Any

from tejun.language.expressions.parser import expressions_in
from tejun.language.keys import ERROR_NAMES
from tejun.language.model import Step, StepList, Workflow

ReadPath = tuple[Any, ...]
"""A name and the keys under it, as in `Expression.reads`."""

_Reads = set[ReadPath]
_Replaced = frozenset[ReadPath]
"""The variables, and each `steps.ID`, that have been given a new value on the way."""

_LAST_ERROR: _Replaced = frozenset((name,) for name in ERROR_NAMES)


def downstream_reads(workflow: Workflow, step: Step) -> _Reads:
    """What is read after `step`, up to the end of the `foreach` element or the workflow that it is in.

    What that element or workflow hands on counts as read. Secrets and the facts of the run are left out.
    """
    reads = _Liveness(workflow).after(step)
    if ("steps",) in reads:
        reads = reads - {("steps",)} | {("steps", name) for name in workflow.all_steps}
    return {path for path in reads if path[0] not in ("secrets", "run")}


class _Liveness:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._own_reads: dict[str, _Reads] = {}
        self._places: dict[str, tuple[StepList, Step | None]] = {}
        """Each step's list, and the block that has the list."""
        nested = [(steps, block) for block in workflow.all_steps.values() for steps in block.lists]
        for steps, block in [(workflow.steps, None), (workflow.cleanup, None), *nested]:
            self._places |= dict.fromkeys(steps.steps, (steps, block)) if steps else {}

    def after(self, step: Step, replaced: _Replaced | None = None) -> _Reads:
        """`replaced` is what the step's success sets, if not all that it usually does."""
        steps, block = self._places[step.id]
        replaced = _set_by(step) if replaced is None else replaced
        if block:
            past_success = past_failure = self._after_body(block)
        else:
            past_failure = self._reads_of_list(self._workflow.cleanup if steps is self._workflow.steps else None)
            past_success = past_failure | _reads_in(self._workflow.outputs)
        next_round = _without(self._reads_of(step), replaced) if step.repeat_while else set()
        if block and block.kind == "parallel":
            dependants = [each for name, each in steps.steps.items() if step.id in steps.upstream[name]]
            return next_round.union(past_success, *map(self._reads_of, dependants))
        return next_round | self._along_edges(steps, step, replaced, past_success, past_failure)

    def _after_body(self, block: Step) -> _Reads:
        """A block's outputs are the variables set inside it, so to read those outputs is to read these."""
        outside = self.after(block, frozenset())
        inside = {name for steps in block.lists for each in steps.steps.values() for name in each.variables_set()}
        # Outside a loop that the block is in, its outputs can still be handed on, so those it names always count.
        handed_on = {
            (name,)
            for name in inside
            if name in block.outputs or any(_overlap(path, ("steps", block.id, "outputs", name)) for path in outside)
        }
        return handed_on if block.foreach is not None else handed_on | outside

    def _along_edges(
        self, steps: StepList, start: Step, on_success: _Replaced, past_success: _Reads, past_failure: _Reads
    ) -> _Reads:
        """What is read from the moment that `start` ends. `past_...` is what follows the list's end, or failure."""
        reads: _Reads = set()
        reached: dict[str, _Replaced] = {}
        leaving = [(start, on_success, _LAST_ERROR)]
        while leaving:
            step, succeeded, failed = leaving.pop()
            if not steps.failure[step.id]:
                reads |= _without(past_failure, failed)
            for edge in (*steps.success[step.id], *steps.failure[step.id]):
                replaced = succeeded if edge.kind == "success" else failed
                reads |= _without(_reads_in(edge.when), replaced)
                if edge.target is None:
                    reads |= _without(past_success, replaced)
                elif edge.target not in reached or not reached[edge.target] <= replaced:
                    replaced = reached[edge.target] = reached.get(edge.target, replaced) & replaced
                    target = steps.steps[edge.target]
                    reads |= _without(self._reads_of(target), replaced)
                    leaving.append((target, replaced | _set_by(target), replaced | _LAST_ERROR))
        return reads

    def _reads_of(self, step: Step) -> _Reads:
        """What a visit to the step reads, in its blocks too."""
        if step.id not in self._own_reads:
            inside = _reads_in([step.inputs, step.config]).union(*map(self._reads_of_list, step.lists))
            if step.kind == "parallel" and step.body:
                inside = inside.union(*map(self._reads_of, step.body.steps.values()))
            if step.workflow:
                inside |= _environment_of(self._workflow.files, step.workflow)
            if step.foreach is not None:
                inside = _without(inside, frozenset([(step.item_name,), ("index",)]))
            self._own_reads[step.id] = inside | _reads_in([step.condition, step.foreach, step.repeat_while])
        return self._own_reads[step.id]

    def _reads_of_list(self, steps: StepList | None) -> _Reads:
        if not (steps and steps.success):
            return set()
        first = next(iter(steps.steps.values()))
        return self._reads_of(first) | self._along_edges(steps, first, _set_by(first), set(), set())


def _set_by(step: Step) -> _Replaced:
    """What is sure to have a new value when a success edge is taken. A skipped step takes one too."""
    if step.repeat_while or (step.condition and step.kind != "then"):
        return frozenset()
    return frozenset([("steps", step.id), *((name,) for name in step.outputs.values())])


def _environment_of(files: dict[str, Workflow], path: str) -> _Reads:
    """`env` is the one name that a sub-workflow shares with its caller."""
    called = [path]
    for each in called:
        called += {step.workflow for step in files[each].all_steps.values() if step.workflow} - set(called)
    return {read for each in called for read in files[each].reads if read[0] == "env"}


def _reads_in(value: Any) -> _Reads:
    return {path for expression in expressions_in(value) for path in expression.reads}


def _without(reads: Iterable[ReadPath], replaced: _Replaced) -> _Reads:
    return {path for path in reads if path[:1] not in replaced and path[:2] not in replaced}


def _overlap(one: ReadPath, other: ReadPath) -> bool:
    return one[: len(other)] == other[: len(one)]
