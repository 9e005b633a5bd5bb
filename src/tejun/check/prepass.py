"""A first look at a file, in one cheap pass, that tells the costly rules what is left for them.

It weighs no condition, so all that it clears is plainly right: a value is set because every way to its
reader leads through a setter's success. In most files that leaves nothing, and those rules are not even imported.
"""

from collections.abc import Hashable, Iterable

from tejun.language import Expression, Step, StepList
from tejun.language.keys import ERROR_NAMES, RESERVED_NAMES

from .outline import Outline, always_runs, expressions_of, names_inside


class Prepass:
    def __init__(self, outline: Outline) -> None:
        self.doubtful: set[Hashable] = set()
        """Each name, or `("outputs", ID)`, that is somewhere read where it is not plainly set."""
        self.winding: list[StepList] = []
        """The lists with a jump back, or with a step that nothing above it leads to."""
        self._outline = outline
        self._clock = 0
        self._set: dict[Hashable, int] = dict.fromkeys(set(RESERVED_NAMES) - set(ERROR_NAMES), 0)
        """What is set at the step in hand and since when, earliest first."""
        workflow = outline.workflow
        for name, value in workflow.variables.items():
            self._read(expressions_of(value, []))
            self._add([name])
        start = self._clock
        self._sequence(workflow.steps)
        if workflow.cleanup:
            after_success = self._rewind(start)
            self._sequence(workflow.cleanup)
            self._add(after_success)
        self._read(expressions_of(workflow.outputs, []))

    def _sequence(self, steps: StepList) -> None:
        success, failure = steps.success, steps.failure
        after_success = {edge.target for edges in success.values() for edge in edges}
        first = next(iter(steps.steps), None)
        origins = {first: self._clock}
        """For each step, and None for the end, the time of the earliest edge that leads to it."""
        passed, bypassed, is_winding = set[str | None](), list[Hashable](), False
        for name, step in steps.steps.items():
            if name not in origins:
                is_winding = True
            elif origins[name] < self._clock:
                bypassed += self._rewind(origins[name])
            if name not in after_success and name != first:
                self._add(ERROR_NAMES)
            passed.add(name)
            for edge in failure[name]:
                self._read([edge.when] if edge.when else ())
                origins.setdefault(edge.target, self._clock)
            self._step(step)
            for edge in () if step.module == "fail" and always_runs(step) else success[name]:
                if edge.when:
                    self._read([edge.when])
                origins.setdefault(edge.target, self._clock)
            for edge in failure[name] + success[name]:
                if edge.target in passed:  # It can lead to a reader that we cleared, from behind the setter's back.
                    self.doubtful.update(bypassed)
                    bypassed, is_winding = [], True
        self._rewind(origins.get(None, self._clock))
        if is_winding:
            self.winding.append(steps)

    def _step(self, step: Step) -> None:
        start, may_skip = self._clock, not always_runs(step)
        if may_skip:
            self._read(expressions_of([step.condition, step.foreach], []))
            self._add(names_inside(step))
            self._read(expressions_of(step.repeat_while, []))
        if step.body:
            self._block(step)
        else:
            self._read(self._outline.arguments[step.id])
        if may_skip:
            self._rewind(start)
        if not (step.condition or step.repeat_while):  # A `foreach` sets its outputs even with no elements.
            self._add(step.outputs.values())
            if self._outline.reads_outputs:
                self._add([("outputs", step.id)])

    def _block(self, step: Step) -> None:
        start = self._clock
        for steps in step.lists:
            self._rewind(start)
            (self._parallel if step.kind == "parallel" else self._sequence)(steps)
        if step.kind == "then":
            self._rewind(start)
        self.doubtful.update(key for key in step.outputs if key not in self._set)

    def _parallel(self, branches: StepList) -> None:
        start, gains = self._clock, dict[str, list[Hashable]]()
        for name in branches.upstream:
            branch = branches.steps[name]
            self._add(subject for need in branch.needs for subject in gains[need])
            entered = self._clock
            self._step(branch)
            gains[name] = self._rewind(entered)
            if branch.on_failure == "continue":
                gains[name] = []
            self._rewind(start)
        self._add(subject for each in gains.values() for subject in each)

    def _read(self, expressions: Iterable[Expression]) -> None:
        for expression in expressions:
            for path in expression.reads:
                subject = ("outputs", path[1]) if path[0] == "steps" and path[2:3] == ("outputs",) else path[0]
                if subject not in self._set:
                    self.doubtful.add(subject)

    def _add(self, subjects: Iterable[Hashable]) -> None:
        self._clock += 1
        for subject in subjects:
            self._set.setdefault(subject, self._clock)

    def _rewind(self, time: int) -> list[Hashable]:
        """Forget what has been set since `time`, and return it."""
        forgotten = []
        while next(reversed(self._set.values())) > time:
            forgotten.append(self._set.popitem()[0])
        return forgotten
