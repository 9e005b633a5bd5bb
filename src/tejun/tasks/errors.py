"""The exceptions by which a task tells the engine what a failure means."""

import importlib
from contextlib import suppress
from datetime import timedelta
from types import ModuleType

from tejun.language import convert


class PermanentError(Exception):
    """Trying again cannot help, and nothing took effect. The step is not retried."""

    harmless = True
    """Set it to False on an error that comes after a part of the work has taken effect."""


class RetryableError(Exception):
    """Nothing took effect, and trying again may help, after at least `retry_after` seconds if given."""

    harmless = True

    def __init__(self, *args: object, retry_after: float | str | timedelta | None = None) -> None:
        super().__init__(*args)
        self.retry_after: float | None = None
        with suppress(ValueError):  # Text, such as a header's, may hold no number.
            seconds = retry_after.total_seconds() if isinstance(retry_after, timedelta) else retry_after
            self.retry_after = float(convert(seconds, "number"))


class InputError(PermanentError):
    """The inputs do not fit the task. `name` is the input at fault."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class UnknownOutcomeError(PermanentError):
    """A tool may have taken effect. Its step stops, whether or not the task catches this."""


class OutputError(Exception):
    """The task ran, but its result is not what it declares."""


class TaskCancelled(BaseException):
    """Stops a task whose attempt is cancelled. Like `KeyboardInterrupt`, it is no `Exception`."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that comes with one of tejun's extras, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = f"add tejun's `{extra}` extra, as with `pip install '.[{extra}]'` in a clone of tejun"
        raise PermanentError(f"this needs {error.name or module}, which is not installed; {advice}") from None
