"""The tasks that touch nothing outside the run. Nearly every run imports this module, so it stays bare."""

from typing import Any

from tejun.language import to_text
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError
from tejun.tasks.traits import builtin_traits


@builtin_traits(pure=True, sets_variables=True, fails=False)
def set_values(**values: Any) -> dict[str, Any]:
    """Return the inputs as they are. Without `outputs`, each becomes a variable."""
    return values


@builtin_traits(pure=True, fails=False)
def log(message: Any, ctx: Context) -> None:
    """Write `message` to the run's log: text as it is, anything else as JSON."""
    ctx.log(to_text(message))


@builtin_traits(pure=True, fails=True)
def fail(message: Any = "the workflow asked to fail") -> None:
    """Fail the step with `message`. It is never retried."""
    raise PermanentError(to_text(message))


@builtin_traits(pure=True, timer=True)
def sleep(seconds: float, ctx: Context) -> None:
    """Wait for `seconds`. A timeout or cancellation ends the wait at once."""
    if not 0 <= seconds < float("inf"):
        raise PermanentError(f"`seconds` must be zero or more, not {seconds:g}")
    ctx.sleep(seconds)
