"""What a task's own `check` is given: one step as it is written, and ways to say what is wrong with it."""

import os
import re
from collections.abc import Container, Iterator
from typing import Any, Literal, NamedTuple

from tejun.language import Diagnostic, Position, Step, Workflow, expressions_in, suggest, to_json
from tejun.language.keys import ERROR_NAMES, RESERVED_NAMES

_PLACEHOLDER = r"\$\{\s*([^\W\d]\w*)([^${}]*)\}"


class Placeholder(NamedTuple):
    """A `${...}` in a literal input that names one of the workflow's values."""

    input: str
    text: str
    name: str
    """The name that it starts with; `rest` is what follows, up to the brace."""
    rest: str
    code: str
    """The input without its placeholders, in which to look for a variable of the same name."""

    @property
    def label(self) -> str:
        """A name to pass the value under: `id` for `${user.id}`."""
        return re.findall(r"[^\W\d]\w*", self.text)[-1] if self.rest.startswith((".", "[")) else self.name


class StepCheck:
    """A step that uses the task. `inputs` has those of its inputs that are written out, with no expression in them."""

    def __init__(self, step: Step, workflow: Workflow, variables: Container[str]) -> None:
        self.inputs: dict[str, Any] = {
            name: each for name, each in step.inputs.items() if not any(expressions_in(each))
        }
        self.findings: list[Diagnostic] = []
        self._step = step
        self._workflow = workflow
        self._variables = variables

    def has(self, name: str) -> bool:
        """Whether the step gives this input, as a value or as an expression."""
        return name in self._step.inputs

    def written(self, name: str) -> Any:
        """An input as it is written, with any expressions in it still unevaluated. None if it is not given."""
        return self._step.inputs.get(name)

    def keys(self, name: str) -> list[str] | None:
        """The keys of an input that is a map, or None if only the run will know them."""
        written = self._step.inputs.get(name) or {}
        return list(written) if type(written) is dict else None

    def elements(self, name: str) -> list[Any]:
        """The elements of an input that is a list, or else the input alone. None stands for each expression."""
        written = self._step.inputs.get(name)
        elements = written if type(written) is list else [written]
        return [None if any(expressions_in(each)) else each for each in elements]

    def report(
        self,
        name: str,
        message: str,
        hint: str = "",
        *,
        text: str = "",
        rule: str = "wrong-type",
        severity: Literal["error", "warning"] = "error",
    ) -> None:
        """Report a problem with the input `name`, pointing at `text` within it if that is given."""
        at = self._step.node.find("inputs", name).at
        if text:
            at = at.find(text, str(self.inputs.get(name)).count("\n") + 1)
        self.findings.append(Diagnostic(at, rule, message, hint, severity))

    def require_one_of(self, *names: str) -> None:
        """Report it if the step gives none of these inputs."""
        if not any(map(self.has, names)):
            message = f"{self._step.module} needs the input {' or '.join(map(to_json, names))}"
            self.findings.append(Diagnostic(self._step.at, "missing-input", message))

    def require_file(self, name: str) -> None:
        """Report it if this input names a file, relative to the workflow, that is not there."""
        if type(written := self.inputs.get(name)) is str:
            self.findings += missing_file(written, self._step.node.find("inputs", name).at, self._workflow)

    def placeholders(self, name: str) -> Iterator[Placeholder]:
        """Each `${...}` in this literal input whose author may expect a value of the workflow."""
        if type(code := self.inputs.get(name)) is not str or "${" not in code:
            return
        # In `name = ${name}`, the left side is no sign that the code has such a variable of its own.
        around = re.sub(_PLACEHOLDER, "", re.sub(r"""\b(\w+) *= *["'`]?\$\{\1\}""", "", code))
        for text, (first, rest) in {found[0]: found.groups() for found in re.finditer(_PLACEHOLDER, code)}.items():
            is_part = rest.startswith((".", "["))
            if first in self._variables or first in ERROR_NAMES or (first in RESERVED_NAMES and is_part):
                yield Placeholder(name, text, first, rest, around)

    def report_placeholder(
        self, found: Placeholder, via: str, read_as: str, *, label: str = "", value: str = ""
    ) -> None:
        """Advise passing the value in the input `via`. `read_as` shows how the code reads it there, as `NAME`."""
        label = label or found.label
        hint = f"pass it as `{via}: {{{label}: {to_json(value or found.text)}}}`, and read it as "
        message = f"`{found.input}` is never interpolated, so {found.text} does not get the workflow's value"
        self.report(found.input, message, hint + read_as.replace("NAME", label), text=found.text, rule="literal-code")


def missing_file(written: str, at: Position, workflow: Workflow) -> Iterator[Diagnostic]:
    path = os.path.join(os.path.dirname(workflow.path), written)
    if not os.path.isfile(path):
        folder, name = os.path.split(path)
        hint = suggest(name, os.listdir(folder) if os.path.isdir(folder) else ())
        yield Diagnostic(at, "missing-file", f'there is no file "{written}"', hint or "it is relative to this file")
