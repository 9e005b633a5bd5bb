"""What a step is known to do before any run, when the values of its expressions are not there yet."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from tejun.language import Step, resolve

from .traits import Traits


class _NotKnownYet:
    """Stands for an expression's value. A trait that depends on more than its being given cannot be told."""

    def _refuse(self, *_: object) -> NoReturn:
        raise LookupError("the value is not known yet")

    __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = _refuse


def is_idempotent_as_written(step: Step, traits: Traits) -> bool | None:
    return _ask(traits.is_idempotent, step) if step.idempotent is None else step.idempotent


def writes_as_written(step: Step, traits: Traits) -> bool:
    return is_idempotent_as_written(step, traits) is False or bool(_ask(traits.does_write, step))


def _ask(question: Callable[[Mapping[str, Any]], bool | None], step: Step) -> bool | None:
    try:
        return question(resolve(step.inputs, lambda _: _NotKnownYet(), lambda _: _NotKnownYet()))
    except Exception:
        return None
