"""Recognises the commonest file of all, which has one path and so needs no search for `maybe-unset`."""

from collections.abc import Iterable

from tejun.language import Expression, expressions_in
from tejun.language.keys import ERROR_NAMES

from .outline import Outline


def reads_only_what_is_set(outline: Outline) -> bool:
    """Whether the steps run one after another, and read only what the steps above them always set."""
    workflow, steps = outline.workflow, outline.workflow.steps
    unset_names, unset_steps = outline.variables | set(ERROR_NAMES), set(steps.steps)

    def may_be_unset(expressions: Iterable[Expression]) -> bool:
        return any(
            path[0] in unset_names or (path[0] == "steps" and path[2:3] == ("outputs",) and path[1] in unset_steps)
            for expression in expressions
            for path in expression.reads
        )

    if workflow.cleanup or may_be_unset(expressions_in(workflow.variables)):
        return False
    unset_names -= workflow.variables.keys()
    for step, following in zip(steps.steps.values(), [*steps.steps, None][1:], strict=True):
        if step.body or steps.failure[step.id] or [edge.target for edge in steps.success[step.id]] != [following]:
            return False
        if may_be_unset(outline.expressions_of_step(step)):
            return False
        if not (step.condition or step.repeat_while):
            unset_names.difference_update(step.outputs.values())
            unset_steps.remove(step.id)
    return not may_be_unset(expressions_in(workflow.outputs))
