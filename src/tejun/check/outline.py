"""What several rules need to know about a file, gathered in one pass."""

from ..language import Expression, Step, StepList, Workflow
from .reads import conditions_of, expressions_of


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
        for step in workflow.all_steps.values():
            arguments = self.arguments[step.id] = expressions_of(step.inputs, [])
            if step.config:
                expressions_of(step.config, arguments)
            self.values += arguments
            self.assigned.update(step.outputs.values())
            if step.condition or step.repeat_while or step.on_success:
                self.conditions += conditions_of(step)
            if step.foreach is not None or step.repeat_while:
                expressions_of(step.foreach, self.values)
                self.loop_names |= names_inside(step)
            if step.body:
                self.lists += step.lists
        self.variables = self.assigned | workflow.variables.keys()

    def expressions_of_step(self, step: Step) -> list[Expression]:
        """Those of the step itself, without the steps inside it."""
        return expressions_of(step.foreach, [*conditions_of(step), *self.arguments[step.id]])


def names_inside(step: Step) -> set[str]:
    """The names that a step's own loop provides."""
    return {"index", step.item_name} if step.foreach is not None else {"index"} if step.repeat_while else set()
