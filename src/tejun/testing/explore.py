"""Runs a test again with each of its steps failing, and reports the runs that read an unset value.

No real task is called again. A step that only a failure reaches is answered by another test's mock for it or,
failing that, by a value that fits nearly any use.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from tejun.engine.failure import Failure
from tejun.engine.runtime import Call, Outcome
from tejun.language import Diagnostic, Expression, Position, Workflow
from tejun.runtimes.local import Attempt

from .cases import Case, Mock
from .mock_run import MockRun, stand_in
from .step_paths import key_of, step_of

Spares = dict[str, dict[str, Any]]
"""Outputs to answer with, by step."""

_FAILURE = Mock(error="failed by --explore")


def explore_case(base: MockRun, siblings: Sequence[Case]) -> tuple[int, list[Diagnostic]]:
    """How many runs were made, and an error for each unset value or a warning where a run could not go on."""
    calls = (each.call for each in base.calls)
    failing_steps = dict.fromkeys(call.step for call in calls if call.definition.traits.fails is None)
    expected = {failure.location for failure in base.failures if failure.type == "UnsetError"}
    spares = _spare_answers(base, siblings)
    causes: dict[tuple[bool, str], tuple[Failure, list[str]]] = {}
    for failing_step in failing_steps:
        run = _explored(base, failing_step, spares)
        for failure in run.failures:
            is_unset = failure.type == "UnsetError"
            bad_guess = not is_unset and run.guessed and failure.causes[:1] not in run.planned_failures
            if bad_guess or (is_unset and failure.location not in expected):
                names = causes.setdefault((is_unset, failure.location), (failure, []))[1]
                names += {failing_step} - set(names)
            if bad_guess:
                break  # What follows could be the guess's fault.
    return len(failing_steps), [_finding(base.case.workflow, *each) for each in causes.values()]


def _explored(base: MockRun, failing_step: str, spares: Spares) -> "_Exploration":
    """A handler may read an environment variable that the test had no need to give."""
    case = base.case
    while True:
        run = _Exploration(base, case, failing_step, spares)
        run.run()
        unset = {failure.unset[1] for failure in run.failures if failure.unset[:1] == ("env",)}
        missed = unset - case.env.keys()
        if not missed:
            return run
        case = case._replace(env=case.env | {name: stand_in(name) for name in missed})


def _spare_answers(base: MockRun, siblings: Sequence[Case]) -> Spares:
    """A successful answer for each step that the file's tests mock, or that this test ran for real."""
    spares = {
        step_of(key): mock.outputs
        for case in siblings
        for key, answers in case.mocks.items()
        for mock in answers
        if mock.outputs is not None
    }
    for call, _, _, outcome in base.calls:
        if call.step in base.case.real and not outcome.failure:
            spares[call.step] = spares[key_of(call.step, call.path)] = outcome.outputs or {}
    return spares


def _finding(workflow: Workflow, failure: Failure, failing_steps: list[str]) -> Diagnostic:
    names = " or ".join(f'"{name}"' for name in failing_steps[:5]) + (" or others" if len(failing_steps) > 5 else "")
    reader, at = f'"{failure.step}"' if failure.step else "the workflow", _position(workflow, failure.location)
    if failure.type != "UnsetError":
        message = f"if {names} fails, {reader} cannot use a made-up result, and the rest is not explored"
        return Diagnostic(at, "explore", message, "mock the steps on the way here, in any test of this file", "warning")
    hint = "give it a first value under `variables`, read it with default(), or change `on_failure`"
    if _is_missing_key(failure.unset):
        hint = "if the real value always has this key, add it to the test's mock or inputs"
    return Diagnostic(at, "explore", f"if {names} fails, {reader} reads {failure.message}", hint)


def _is_missing_key(unset: tuple[str, ...]) -> bool:
    """Whether a value is there but lacks a key, rather than not being set at all."""
    match unset:
        case ("env" | "secrets", *_) | ("steps", _, "outputs"):
            return False
    return len(unset) > 1


def _position(workflow: Workflow, location: str) -> Position:
    for file in workflow.files.values():
        line, _, column = location.removeprefix(f"{file.source.name}:").partition(":")
        if line.isdigit() and column.isdigit():
            return Position(file.source, int(line), int(column))
    return Position(workflow.source)


class _Exploration(MockRun):
    def __init__(self, base: MockRun, case: Case, failing_step: str, spares: Spares) -> None:
        super().__init__(case, base.catalog)
        self.guessed = False
        self.planned_failures: set[tuple[str, ...]] = set()
        """The paths of calls that were meant to fail."""
        self._failing_step = failing_step
        self._spares = spares

    def mock_for(self, call: Call) -> Mock | None:
        mock = _FAILURE if call.step == self._failing_step else super().mock_for(call)
        if (mock and mock.outputs is None) or call.definition.traits.fails:
            self.planned_failures.add((call.path,))
        return mock

    async def unmocked(self, call: Call, attempt: Attempt) -> Outcome:
        known = self._spares.get(key_of(call.step, call.path)) or self._spares.get(call.step, {})
        guesses = _guessed_outputs(call)
        self.guessed |= not guesses.keys() <= known.keys()
        return Outcome(call.attempt, guesses | known)


def _guessed_outputs(call: Call) -> dict[str, Any]:
    """Every key that the workflow reads from this step. What a `foreach` takes whole has to be a true list."""
    step, workflow = call.definition, call.workflow
    loops = (each.foreach for each in workflow.all_steps.values() if isinstance(each.foreach, Expression))
    looped = {path for loop in loops for path in loop.reads}
    own = ("steps", step.id, "outputs")
    keys = [*step.outputs, *(path[3] for path in workflow.reads if path[:3] == own and path[3:])]
    return {key: [_Anything()] if {(step.outputs.get(key),), (*own, key)} & looped else _Anything() for key in keys}


class _Anything:
    """Has every key and element, and passes for text, a number or a list."""

    def _itself(self, *_: object) -> "_Anything":
        return self

    def _no(self, _other: object) -> bool:
        return False

    __getattr__ = __getitem__ = __neg__ = __abs__ = __round__ = _itself
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __mod__ = _itself
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = _itself
    __lt__ = __le__ = __gt__ = __ge__ = _no

    def __iter__(self) -> Iterator["_Anything"]:
        yield self

    def __len__(self) -> int:
        return 1

    def __int__(self) -> int:
        return 1

    def __float__(self) -> float:
        return 1.0

    def __str__(self) -> str:
        return "1"
