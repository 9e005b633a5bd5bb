"""Holds a run against what its test expects. Each difference points at the line that expects it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...engine.result import RunResult
from ...language import Diagnostic, Node, jsonable, suggest, to_json
from ...language.values import fields_of
from ...tasks.secrets import Secrets
from ..codec import decode, encode
from .cases import Calls
from .places import Nesting, key_of, rank_of, step_of
from .rehearsal import Exchange, Rehearsal

MAX_DIFFERENCES = 10
MAX_DIFF_LINES = 30
_WIDTH = 120

Where = tuple[Any, ...]
_ABSENT = object()


class _Difference(NamedTuple):
    where: Where
    expected: Any
    actual: Any
    hint: str = ""


def unmet_expectations(rehearsal: Rehearsal, result: RunResult) -> list[Diagnostic]:
    problems = list(_Comparison(rehearsal, result).problems())
    if len(problems) > MAX_DIFFERENCES:
        more = f"there are {len(problems) - MAX_DIFFERENCES:,} more differences"
        problems[MAX_DIFFERENCES:] = [Diagnostic(rehearsal.case.node.find("expect").key_at, "expect", more)]
    return problems


def path_of(result: RunResult, nesting: Nesting) -> list[str]:
    return nesting.in_written_order([step.id for step in result.steps if step.status != "skipped"])


def masked(value: Any, secrets: Secrets) -> Any:
    """A value as the journal shows it, and so as a recorded test has it."""
    return decode(encode(value, secrets, lossy=True), None)


class _Comparison:
    def __init__(self, rehearsal: Rehearsal, result: RunResult) -> None:
        self.case = rehearsal.case
        self.expect = rehearsal.case.expect
        self.node = rehearsal.case.node.find("expect")
        self.secrets = rehearsal.secrets
        self.result = result
        self.exchanges: dict[str, list[Exchange]] = {}
        for each in rehearsal.exchanges if self.expect.calls or self.expect.config else ():
            for key in {each.call.step, key_of(each.call.step, each.call.path)}:
                self.exchanges.setdefault(key, []).append(each)

    def problems(self) -> Iterator[Diagnostic]:
        expect, result = self.expect, self.result
        yield from self._ending()
        if expect.path is not None:
            yield from self._path(expect.path)
        yield from self._calls("calls", "inputs", expect.calls or {})
        yield from self._calls("config", "config", expect.config or {})
        if result.status != expect.status:
            return  # What it left unset would only repeat that.
        for name in ("outputs", "variables"):
            if (expected := getattr(expect, name)) is not None:
                actual = getattr(result, name)
                yield from self._report(name, self.node.find(name), self._compare(expected, actual, actual))

    def _ending(self) -> Iterator[Diagnostic]:
        expect, error = self.expect, self.result.error
        if self.result.status != expect.status:
            at = self.node.find("status" if "status" in self.node.value else "error").key_at
            verb = "succeed" if expect.status == "succeeded" else "fail"
            message = f"the run was expected to {verb}, but it {self.result.status}"
            if error:
                message += f": {error}" + (error.location and f" ({error.location})")
            unset = error and error.type == "UnsetError" and "environment variable" in error.message
            hint = "a test sees only the variables in its own `env`" if unset else error and error.traceback
            yield Diagnostic(at, "expect", message, hint or "")
        elif error and expect.error is not None and self.secrets.mask_text(expect.error) not in str(error):
            message = f"the run's error does not contain {self._shown(expect.error)}; it is: {error}"
            yield Diagnostic(self.node.find("error").at, "expect", message)

    def _path(self, expected: list[str]) -> Iterator[Diagnostic]:
        if expected == [step.id for step in self.result.steps if step.status != "skipped"]:
            return
        nesting = Nesting(self.case.workflow)
        ordered, actual = nesting.in_written_order(expected), path_of(self.result, nesting)
        if ordered == actual:
            return
        same = _common_length(ordered, actual)
        went = f'went to "{actual[same]}"' if same < len(actual) else "ended"
        wanted = f'"{ordered[same]}"' if same < len(ordered) else "the end"
        start = f'after "{actual[same - 1]}"' if same else "at its start"
        shown = ["…"] * (same > 10) + actual[max(same - 10, 0) : same + 10] + ["…"] * (len(actual) > same + 10)
        at = _node_at(self.node.find("path"), (same,) if ordered == expected else ()).at
        message = f"{start} the run {went}, where {wanted} was expected"
        yield Diagnostic(at, "expect", message, f"the path was [{', '.join(shown)}]")

    def _calls(self, section: str, field: str, calls: Calls) -> Iterator[Diagnostic]:
        for key, expected in calls.items():
            node = self.node.find(section, key)
            made = sorted(self.exchanges.get(key, ()), key=lambda each: rank_of(each.call.path))
            seen = [(getattr(each, field), getattr(each.call, field)) for each in made]
            step = self.case.workflow.find_step(step_of(key))
            if step and step.workflow and step_of(key) not in map(step_of, self.case.mocks):
                message = f'"{key}" runs a workflow, so it is a call only where it is mocked'
                yield Diagnostic(node.key_at, "expect", message, f"expect the calls inside it: {key}/STEP")
            elif isinstance(expected, list) and len(expected) != len(made):
                message = f'"{key}" was called {_times(len(made))}, but expected {_times(len(expected))}'
                yield Diagnostic(node.key_at, "expect", message, "each retry is a call" if made else "")
            elif isinstance(expected, list):
                for number, (each, values) in enumerate(zip(expected, seen, strict=True)):
                    label = f'call {number + 1} of "{key}": {field}' if len(made) > 1 else f'"{key}": {field}'
                    yield from self._report(label, node.value[number], self._compare(each, *values))
            elif not made:
                yield Diagnostic(node.key_at, "expect", f'"{key}" was never called')
            else:
                label = f'the nearest of {len(made)} calls of "{key}"' if len(made) > 1 else f'"{key}"'
                nearest = min((self._compare(expected, *values) for values in seen), key=len)
                yield from self._report(f"{label}: {field}", node, nearest)

    def _compare(self, expected: Any, actual: Any, sealed: Any) -> list[_Difference]:
        """A secret may be expected as it is or as `***`, but is only ever shown masked."""
        exact = self.expect.exact
        found = list(_differences(expected, actual, (), exact))
        if not found or not self.secrets:
            return found
        places = {each.where for each in found}
        around = {place[:length] for place in places for length in range(len(place))}
        return [
            each
            for each in _differences(expected, masked(sealed, self.secrets), (), exact)
            if each.where in around or any(each.where[:n] in places for n in range(len(each.where) + 1))
        ]

    def _report(self, label: str, node: Node, differences: list[_Difference]) -> Iterator[Diagnostic]:
        for where, expected, actual, hint in differences:
            name = label + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in where)
            name, found = self.secrets.mask_text(name), _node_at(node, where)
            if actual is _ABSENT:
                yield Diagnostic(found.key_at, "expect", f"{name} is missing", hint)
            elif expected is _ABSENT:
                yield Diagnostic(found.key_at, "expect", f"{name} is {self._shown(actual)}, and was not expected")
            elif _is_long_text(expected, actual):
                diff = _diff(self.secrets.mask_text(expected), actual)
                yield Diagnostic(found.at, "expect", f"{name} is not the text expected", diff)
            else:
                message = f"{name} is {self._shown(actual)}, but {self._shown(expected)} was expected"
                yield Diagnostic(found.at, "expect", message, hint)

    def _shown(self, value: Any) -> str:
        plain = value is None or isinstance(value, str | int | float | list | dict)
        text = to_json(self.secrets.mask(value)) if plain else self.secrets.mask_text(repr(value))
        return text if len(text) <= _WIDTH else text[:_WIDTH] + "…"


def _differences(expected: Any, actual: Any, where: Where, exact: bool) -> Iterator[_Difference]:
    if isinstance(expected, dict) and not isinstance(actual, Mapping):
        actual = fields_of(actual) or actual
    if isinstance(expected, dict) and isinstance(actual, Mapping):
        for key, each in expected.items():
            if key in actual:
                yield from _differences(each, actual[key], (*where, key), exact)
            else:
                yield _Difference((*where, key), each, _ABSENT, suggest(key, list(actual)[:1000], "keys"))
        for key in actual if exact else ():
            if key not in expected:
                yield _Difference((*where, key), _ABSENT, actual[key])
    elif isinstance(expected, list | tuple) and isinstance(actual, list | tuple | range):
        if len(expected) != len(actual):
            yield _Difference(where, expected, actual, f"its length is {len(actual)}, not {len(expected)}")
            return
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _differences(*pair, (*where, index), exact)
    elif not _is_same(expected, actual):
        only_quotes = isinstance(expected, str) != isinstance(actual, str) and str(expected) == str(actual)
        yield _Difference(where, expected, actual, "one is text and the other is not" if only_quotes else "")


def _is_same(expected: Any, actual: Any) -> bool:
    """True is not 1, NaN is NaN, and a date or the like may be expected as its text."""
    if isinstance(expected, bool) != isinstance(actual, bool):
        return False
    if isinstance(expected, float) and isinstance(actual, float) and expected != expected:
        return actual != actual
    return (expected == actual) is True or (isinstance(expected, str) and expected == jsonable(actual))


def _node_at(node: Node, where: Where) -> Node:
    for key in where:
        children = dict(enumerate(node.value)) if type(node.value) is list else node.value
        if type(children) is not dict or key not in children:
            break
        node = children[key]
    return node


def _is_long_text(*values: Any) -> bool:
    texts = [value for value in values if isinstance(value, str)]
    return len(texts) == len(values) and any("\n" in text.rstrip() or len(text) > _WIDTH / 2 for text in texts)


def _diff(expected: str, actual: str) -> str:
    """The lines around the first change. Long ones are cut to where they part."""
    from difflib import unified_diff

    old, new = expected.split("\n"), actual.split("\n")
    first = _common_length(old, new)
    column = _common_length(old[first], new[first]) if first < min(len(old), len(new)) else 0
    window = slice(max(first - 2, 0), first + 1000)  # difflib takes quadratic time.
    lines = list(unified_diff(old[window], new[window], lineterm="", n=2))[3:]
    cut = column - 30 if column > _WIDTH - 30 else 0
    parting = {*old[first : first + 1], *new[first : first + 1]}
    shown = []
    for line in lines[:MAX_DIFF_LINES]:
        sign, text = line[0], line[1:]
        text = "…" + text[cut:] if cut and text in parting else text
        text = text if len(text) <= _WIDTH else text[:_WIDTH] + "…"
        is_visible = sign == " " or (text and text == text.rstrip())
        shown.append("  ⋮" if sign == "@" else f"  {sign} {text if is_visible else to_json(text)}")
    return "\n".join(["- expected, + actual", *shown, *["  ⋮"] * (len(lines) > MAX_DIFF_LINES)])


def _common_length(first: Any, second: Any) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))


def _times(number: int) -> str:
    return "once" if number == 1 else f"{number:,} times"
