"""What several rules need to know about a file, gathered in one pass."""

from typing import Any

from tejun.language import Expression, Step, StepList, Template, Workflow

UNKNOWN = object()
"""Stands for a value that only a run will know."""


class Outline:
    def __init__(self, workflow: Workflow, callers: list[Step]) -> None:
        self.workflow = workflow
        self.callers = callers
        """The steps that run this file as a sub-workflow."""
        self.reads_outputs = any(path[0] == "steps" and path[2:3] != ("status",) for path in workflow.reads)
        self.lists: list[StepList] = [each for each in (workflow.steps, workflow.cleanup) if each]
        self.arguments: dict[str, list[Expression]] = {}
        """For each step, the expressions in its `inputs` and `config`."""
        self.conditions: list[Expression] = []
        self.values = expressions_of([workflow.variables, workflow.outputs], [])
        self.assigned: set[str] = set()
        """The variables that some step sets."""
        self.loop_names: set[str] = set()
        self.whiles: list[Step] = []
        for step in workflow.all_steps.values():
            arguments = self.arguments[step.id] = expressions_of(step.inputs, [])
            if step.config:
                expressions_of(step.config, arguments)
            self.values += arguments
            self.assigned.update(step.outputs.values())
            if (
                step.condition
                or step.repeat_while
                or step.on_success[1:]
                or (step.on_success and step.on_success[0].when)
            ):
                self.conditions += conditions_of(step)
            if step.foreach is not None or step.repeat_while:
                expressions_of(step.foreach, self.values)
                self.loop_names |= names_inside(step)
                self.whiles += [step] if step.repeat_while else []
            if step.body:
                self.lists += step.lists
        self.variables = self.assigned | workflow.variables.keys()
        self.names = self.variables | self.loop_names
        self.expressions = self.conditions + self.values

    def expressions_of_step(self, step: Step) -> list[Expression]:
        """Those of the step itself, without the steps inside it."""
        return expressions_of(step.foreach, [*conditions_of(step), *self.arguments[step.id]])


def expressions_of(value: Any, found: list[Expression]) -> list[Expression]:
    """Add every expression in a parsed value to `found`."""
    kind = type(value)
    if kind is Expression:
        found.append(value)
    elif kind is dict or kind is list or kind is Template:
        for part in value.values() if kind is dict else value if kind is list else value.parts:
            if type(part) is not str:
                expressions_of(part, found)
    return found


def conditions_of(step: Step) -> list[Expression]:
    return [each for each in (step.condition, step.repeat_while, *(j.when for j in step.on_success)) if each]


def constant_of(value: Any) -> Any:
    """A parsed value if it holds no expression, else `UNKNOWN`."""
    return UNKNOWN if expressions_of(value, []) else value


def names_inside(step: Step) -> set[str]:
    """The names that a step's own loop provides."""
    return {"index", step.item_name} if step.foreach is not None else {"index"} if step.repeat_while else set()


def always_runs(step: Step) -> bool:
    """Whether reaching the step means running it, exactly once."""
    return not (step.condition or step.repeat_while) and step.foreach is None
