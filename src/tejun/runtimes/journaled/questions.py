"""The questions of a journaled run: each one's id, what its answer covers, and when it must be asked again."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tejun.engine.plan import Plan
from tejun.engine.runtime import Call
from tejun.storage.journal import Journal
from tejun.storage.runs.records import Record, Records
from tejun.storage.values.unpacking import Damaged
from tejun.tasks.loading import built_in_traits
from tejun.tasks.masking.secrets import Secrets

if TYPE_CHECKING:
    from .approval_digests import Digests


class Questions:
    """A question is stored with its attempt, as a map of its `id`, its `covers` and, while it waits, what it `asks`."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    @cached_property
    def _digests(self) -> "Digests":
        from .approval_digests import Digests  # Imported on first use, as few runs have an approval.

        return Digests(self._secrets)

    def why_ask_again(self, call: Call, described: str, last: Record) -> str:
        """Empty if the recorded question, and any answer to it, still holds."""
        if not call.approved_values or last.status in ("running", "cancelled"):
            return ""
        covers = last.question["covers"] if last.question else []
        changed = self._digests.what_differs(call.approved_values, covers)
        return changed or ("" if last.call == described else "the question itself has changed")

    def to_ask(self, call: Call, still_open: Record | None) -> dict[str, Any] | None:
        """The question that this call puts, if it is an approval."""
        if not call.approved_values:
            return None
        if still_open and still_open.question:
            return {part: still_open.question[part] for part in ("id", "covers")}
        return {"id": _new_id(), "covers": self._digests.covers(call.approved_values)}


def fate_of(question_id: str | None, records: Records) -> str:
    """What became of a question that no longer waits, if that is on record."""
    for *_, last in records.values():
        if last.question and last.question["id"] == question_id and last.failure:
            return f"is closed ({last.failure.message})"
        if last.question and last.question["id"] == question_id and last.outputs:
            return "is already approved" + (last.outputs["by"] and f" by {last.outputs['by']}")
    return ""


def add_missing_questions(journal: Journal, records: Records, as_it_ran: Callable[[], Plan], secrets: Secrets) -> None:
    """Journal format 1 has approvals without their questions. Work those out before an edit replaces the run's copy."""
    ended = [last for *_, last in records.values() if last.status not in ("running", "cancelled")]
    unknown = [last for last in ended if not last.question and built_in_traits(last.module).waits_for_person]
    if not unknown:
        return
    from .approval_digests import recover_questions

    try:
        recovered = recover_questions(as_it_ran(), records, journal.restorer, secrets)
    except Damaged:  # Without the copy nothing is known to be covered, so they ask again.
        recovered = {}
    for record in unknown:
        journal.note_question(record.number, recovered.get(record.path) or {"id": _new_id(), "covers": []})
    journal.commit()


def _new_id() -> str:
    return os.urandom(4).hex()
