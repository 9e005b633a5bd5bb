"""Why a stored run cannot be resumed, answered or cancelled as asked."""

from collections.abc import Mapping, Sequence

from tejun.language import WorkflowError


class RunStateError(WorkflowError):
    """The run is not in a state that allows this: it is held by another process, or over, or not waiting."""


class ArgumentNeeded(RunStateError):
    """The call can go ahead with one more `argument`, which each front end names in its own way.

    `advice` says what to do with it, and `values` are those that would do, if they are known.
    """

    def __init__(self, problem: str, advice: str, argument: str, values: Sequence[str] = ()) -> None:
        self.problem, self.advice, self.argument, self.values = problem, advice, argument, values
        super().__init__(self.worded({}))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.problem, self.advice, self.argument, self.values)

    def worded(self, names: Mapping[str, str]) -> str:
        """The message, with the name that `names` gives to Python's keyword argument."""
        name = names.get(self.argument, f"`{self.argument}`")
        return f"{self.problem}; {self.advice} with {name}" + (f": {', '.join(self.values)}" if self.values else "")
