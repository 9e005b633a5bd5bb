"""Checks a step's inputs against its task's Pydantic model, as far as they are written out."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

from tejun.language import Diagnostic, Node, Step, suggest
from tejun.tasks.definition import Task, describe_errors

from .outline import UNKNOWN, constant_of


def check_model(step: Step, task: Task) -> Iterator[Diagnostic]:
    given, node = step.inputs, step.node.find("inputs")
    if not task.is_class and len(given) == 1 and given.keys().isdisjoint(task.inputs):
        name = next(iter(given))
        if name in signature(task.function).parameters:
            given, node = given[name], node.find(name)  # The whole model, under its parameter's name.
    if type(given) is not dict:
        return
    # A validator would be handed what stands for an expression, so we give it only values that are whole.
    literal = {name: value for name, value in given.items() if constant_of(value) is not UNKNOWN}
    try:
        task.input_model.model_validate(literal)
    except ValueError as error:
        for problem in error.errors():  # type: ignore[attr-defined]
            yield from _finding(problem, step, task, given, node)
    except Exception:  # The model's own validator needs a value that only the run will have.
        return
    for name in given.keys() - task.inputs.keys() - task.input_model.model_fields.keys():
        strict = not task.takes_any_input
        if (strict and name not in literal) or (not strict and suggest(name, task.inputs.keys() - given.keys())):
            yield _unknown(name, task, node)._replace(severity="error" if strict else "warning")


def _finding(problem: Any, step: Step, task: Task, given: dict[str, Any], node: Node) -> Iterator[Diagnostic]:
    place, kind = problem["loc"], problem["type"]
    if kind == "missing" and len(place) == 1:
        fields = task.input_model.model_fields.items()
        spellings = {place[0], *(name for name, field in fields if field.alias == place[0])}
        if all(constant_of(given.get(name)) is not UNKNOWN for name in spellings):
            yield Diagnostic(step.at, "missing-input", f'{task.name} needs the input "{place[0]}"')
    elif kind == "extra_forbidden" and len(place) == 1:
        yield _unknown(place[0], task, node)
    elif (place and kind not in ("value_error", "assertion_error")) or constant_of(given) is not UNKNOWN:
        message = f"the inputs do not fit {task.input_model.__name__}: {describe_errors([problem])}"
        yield Diagnostic(node.find(*place).at, "wrong-type", message)


def _unknown(name: str, task: Task, node: Node) -> Diagnostic:
    hint = suggest(name, task.inputs, "inputs")
    return Diagnostic(node.find(name).key_at, "unknown-input", f'{task.name} has no input "{name}"', hint)
