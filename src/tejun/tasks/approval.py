"""The `approval` task. Only a runtime can wait for a person, so the task just hands it the question."""

from collections.abc import Callable
from typing import NamedTuple, TypedDict

from .errors import PermanentError
from .traits import builtin_traits


class Approved(TypedDict):
    by: str
    comment: str


class Rejected(PermanentError):
    """A person said no."""


class ApprovalNeeded(BaseException):
    def __init__(self, message: str) -> None:
        self.message = message


class Answer(NamedTuple):
    """A person's answer to an approval."""

    approved: bool
    by: str = ""
    comment: str = ""

    def outputs(self) -> Approved:
        if not self.approved:
            raise Rejected("rejected" + (self.by and f" by {self.by}") + (self.comment and f": {self.comment}"))
        return {"by": self.by, "comment": self.comment}


Ask = Callable[[str, str], Answer | None]
"""Given a step and its message, gets a person's answer, or None to park the run."""


@builtin_traits(idempotent=True, waits_for_person=True)
def approval(message: str = "Go on?") -> Approved:
    """Wait for a person's approval, and return who gave it (`by`) and their `comment`.

    Asks on a terminal; otherwise the run is parked, holding no process, until `tejun approve` or the web
    page answers. A rejection fails the step, and so does its `timeout_seconds`. Neither is retried.
    """
    raise ApprovalNeeded(message)
