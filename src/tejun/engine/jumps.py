"""One pass through a list of steps: where each outcome leads, and whether the list has failed."""

from collections import defaultdict
from contextlib import suppress

from tejun.language import Edge, Step, StepList

from .failure import Failed, Failure
from .frame import Frame

MAX_DEPTH = 64
"""How many lists may be open at once, those of sub-workflows included."""


class Route:
    def __init__(self, steps: StepList, frame: Frame) -> None:
        if frame.depth >= MAX_DEPTH:
            message = f"blocks and sub-workflows are nested deeper than the depth limit of {MAX_DEPTH}"
            raise Failed(Failure(message, "LimitError", fatal=True))
        self.unrecovered: dict[str, Failure] = {}
        self.frame = frame._replace(unrecovered=(*frame.unrecovered, self.unrecovered), depth=frame.depth + 1)
        self._steps = steps
        self._visits: defaultdict[str, int] = defaultdict(int)
        self._handled: list[tuple[str, Failure]] = []

    def arrive(self, step_id: str) -> Step:
        step = self._steps.steps[step_id]
        self._visits[step_id] += 1
        if self._visits[step_id] > step.max_visits:
            in_the_loop = [failure for name, failure in self._handled if self._visits[name] > 1]
            raise too_many_visits(step, self.frame, in_the_loop)
        return step

    def after_success(self, step: Step) -> Edge:
        return self._choose(step, self._steps.success[step.id])

    def after_failure(self, step: Step, failure: Failure) -> Edge:
        if failure.fatal:
            raise Failed(failure)
        self._handled.append((step.id, failure))
        if not self._goes_on_as_after_success(step):
            self.unrecovered.setdefault(step.id, failure)
        return self._choose(step, self._steps.failure[step.id] or (Edge("failure", None),))

    def _goes_on_as_after_success(self, step: Step) -> bool:
        if step.on_failure in self._steps.steps and step.on_failure != step.id:
            with suppress(Failed):
                return self._first(self._steps.success[step.id]).target == step.on_failure
        return step.on_failure == "continue"

    def _choose(self, step: Step, edges: tuple[Edge, ...]) -> Edge:
        try:
            return self._first(edges)
        except Failed as failed:
            raise _between_steps(failed.failure, step, self.frame) from None

    def _first(self, edges: tuple[Edge, ...]) -> Edge:
        """The first edge whose condition holds, or else the last."""
        for edge in edges:
            if self.frame.holds(edge.when):
                break
        return edge


def recover(step: Step, frame: Frame) -> None:
    """A success makes up for that step's own failure and, with `recovers`, for those of the nearest failed list."""
    frame.unrecovered[-1].pop(step.id, None)
    if step.recovers:
        for failures in reversed(frame.unrecovered):
            if failures:
                failures.clear()
                break


def too_many_visits(step: Step, frame: Frame, failures: list[Failure]) -> Failed:
    message = f"reached more than max_visits ({step.max_visits}) times; raise it if the loop is meant to go on"
    if failures:
        message += f" (the last error was: {failures[-1].message})"
    causes = tuple(cause for failure in failures for cause in failure.causes)
    return _between_steps(Failure(message, "LimitError", fatal=True, causes=causes), step, frame)


def _between_steps(failure: Failure, step: Step, frame: Frame) -> Failed:
    """A failure on the way into or out of a step. Its path is no visit's, so `resume` keeps those."""
    frame.scope.error = frame.blame(failure, step, f"{frame.path_prefix}{step.id}@jump")
    return Failed(frame.scope.error)
