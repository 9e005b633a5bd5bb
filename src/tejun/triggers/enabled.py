"""A trigger's `enabled`, by the environment of this process."""

import os
from typing import NamedTuple

from tejun.language import ExpressionError, convert, evaluate
from tejun.language.model import Trigger


class Switch(NamedTuple):
    is_on: bool
    problem: str = ""
    """Why it is neither true nor false, which leaves the trigger off."""


def switch_of(trigger: Trigger) -> Switch:
    """Unlike in a step's `if`, a variable may be unset, and a slip such as "flase" does not count as true."""
    if (condition := trigger["enabled"]) is None:
        return Switch(True)
    env = {path[1]: os.environ.get(path[1]) for path in condition.reads if path[0] == "env"}
    try:
        value = evaluate(condition, {"env": env}.__getitem__)
        return Switch(value not in (None, "") and bool(convert(value, "boolean")))
    except ExpressionError as error:
        return Switch(False, f"`enabled` cannot be evaluated: {error}")
    except ValueError:  # The value is not shown, as it may be a credential.
        advice = 'use true, false, yes, no, on, off, 1 or 0, or compare it, as in env.STAGE == "production"'
        return Switch(False, f"`enabled` is neither true nor false; {advice}")
