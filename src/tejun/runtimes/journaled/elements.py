"""Notices that a list was reordered under an `idempotent: false` step, whose records go by position."""

from tejun.engine.failure import Failure
from tejun.engine.runtime import Call
from tejun.storage.journal import Journal


class Elements:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._acted_at: dict[tuple[str, str | None], str] = {
            (last.step, last.element): path
            for path, (*_, last) in journal.records.items()
            if last.element and last.may_have_acted
        }

    def was_done_elsewhere(self, call: Call) -> bool:
        """Whether the step has acted on this element at another place. Ask once all replay has caught up."""
        journal, element = self._journal, self._journal.element_of(call)
        if self._acted_at.get((call.step, element), "") not in journal.records:
            return False
        sql = "SELECT 1 FROM attempts WHERE run = ? AND path = ? AND element = ?"
        return not journal.database.query(sql, journal.run, call.path, element)  # Else the list holds it twice.


def list_changed(call: Call) -> Failure:
    message = (
        "the list has changed since this `idempotent: false` step acted on some of it; keep each element in its "
        f"place and add new ones at the end, or resume with --from {call.step} to do them all again"
    )
    return Failure(message, "InputError", fatal=True)
