"""An approval's `fields` and `choices`: how they are declared, and which answers fit them."""

from collections.abc import Mapping
from typing import Any

from tejun.language import TYPES, Input, Position, Source, WorkflowError, convert, describe, expressions_in, suggest
from tejun.language.inputs import accept_value
from tejun.language.keys import INPUT_KEYS
from tejun.language.question import Question
from tejun.language.values import type_of

from .errors import InputError
from .step_check import StepCheck

_NOWHERE = Position(Source(""))


class BadAnswer(WorkflowError):
    """An answer does not fit its question, which stays open. `fields` says what is wrong with each value."""

    def __init__(self, message: str, fields: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.fields = dict(fields or {})


def read_fields(declared: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each field with all of `type`, `required`, `default`, `enum` and `description`."""
    fields = {}
    for name, keys in declared.items():
        try:
            field = _field(keys)
        except ValueError as error:
            raise InputError(f'the field "{name}" {error}', "fields") from None
        fields[str(name)] = {key: value for key, value in field._asdict().items() if key != "at"}
    return fields


def read_choices(declared: list[str] | None) -> list[str]:
    if declared is not None and not (declared and all(declared)):
        raise InputError("`choices` must have something to choose, and no empty text", "choices")
    return list(dict.fromkeys(declared or ()))


def check_form(step: StepCheck) -> None:
    """Check what is written out. An expression's value is checked when the step runs."""
    declared = step.written("fields")
    for name, keys in declared.items() if type(declared) is dict else ():
        if type(keys) is dict:
            keys = {key: None if any(expressions_in(value)) else value for key, value in keys.items()}
        try:
            if not any(expressions_in(keys)):
                _field(keys)
        except ValueError as error:
            step.report("fields", f'the field "{name}" {error}')
    if step.inputs.get("choices") == []:
        step.report("choices", "`choices` must have something to choose")


def accept_answer(question: Question, values: Mapping[str, Any], choice: str | None) -> tuple[dict[str, Any], Any]:
    """The values converted to their types, with defaults, and the choice. Raises `BadAnswer`."""
    accepted, problems = {}, {}
    for name in [name for name in values if name not in question.fields]:
        problems[name] = f"does not exist; {suggest(name, question.fields, 'fields') or 'this approval has no fields'}"
    for name, field in question.fields.items():
        try:
            accepted[name] = accept_field(field, values.get(name))
        except ValueError as error:
            problems[name] = str(error)
    mistakes = [f'the field "{name}" {problem}' for name, problem in problems.items()]
    if question.choices and choice not in question.choices:
        given = "" if choice is None else f", not {describe(choice)}"
        mistakes.append(f"the choice must be one of {', '.join(question.choices)}{given}")
    elif choice is not None and not question.choices:
        mistakes.append("this approval has no choices")
    if mistakes:
        raise BadAnswer(f'"{question.path}" still waits: ' + "; ".join(mistakes), problems)
    return accepted, choice


def accept_field(field: Mapping[str, Any], value: Any) -> Any:
    """None stands for the default. Raises `ValueError` with the end of a sentence about the field."""
    if value is None and field["required"]:
        raise ValueError("is required")
    return field["default"] if value is None else accept_value(Input(**field, at=_NOWHERE), value)


def _field(keys: Any) -> Input:
    keys = keys if isinstance(keys, dict) else {"type": keys}
    if unknown := [key for key in keys if key not in INPUT_KEYS]:
        raise ValueError(f'has no key "{unknown[0]}"; {suggest(unknown[0], INPUT_KEYS, "keys")}')
    default, enum = keys.get("default"), keys.get("enum")
    kind = keys.get("type") or type_of(default)
    if kind is not None and kind not in tuple(TYPES):
        raise ValueError(f"needs a type, one of {', '.join(TYPES)}, or a map with a `default`; not {describe(kind)}")
    if not isinstance(enum, list | None):
        raise ValueError(f"needs a list as its `enum`, not {describe(enum)}")
    try:
        enum = enum and [convert(each, kind) if kind else each for each in enum]
        field = Input(kind, "default" not in keys, None, enum, str(keys.get("description") or ""), _NOWHERE)
        return field if default is None else field._replace(default=accept_value(field, default))
    except ValueError as error:
        raise ValueError(f"has a default or `enum` that {error}") from None
