"""What a workflow knows of the attempts that may have taken effect, from its workers' replies and signals."""

from typing import Any

from tejun.engine.failure import Failure
from tejun.engine.runtime import Call, Outcome
from tejun.engine.unknown_outcomes import UnknownOutcomes, is_unknown, obstacle_to

from .wire import PART_BYTES

WAKING_SECONDS = 20
"""How long a worker that was taken for dead gets to say that it is still running its attempt."""


class AttemptEffects:
    """Unless it `follows_traits`, it decides nothing, and a run goes by its workers' failures alone."""

    def __init__(self, *, follows_traits: bool) -> None:
        self.unknown = UnknownOutcomes()
        self.left_behind: dict[str, None] = {}
        """The paths whose functions a worker could not stop."""
        self.tool_records: dict[str, list[str]] = {}
        """By the path of the calling step, compressed and in the order they came."""
        self._follows_traits = follows_traits
        self._silent_until: dict[str, float] = {}

    def earliest_start(self, call: Call) -> float:
        return max((until for path, until in self._silent_until.items() if obstacle_to(call, path)), default=0)

    def refusal(self, call: Call) -> Failure | None:
        if not self._follows_traits:
            return None
        obstacles = (obstacle_to(call, path) for path in self.left_behind)
        return self.unknown.refusal(call) or next(filter(None, obstacles), None)

    def note_reply(self, call: Call, reply: dict[str, Any], now: float) -> None:
        if "left_behind" in reply:
            self.left_behind[call.path] = None
        if "silent" in reply and self._follows_traits:
            self._silent_until[call.path] = now + WAKING_SECONDS
        if "cancelled" in reply and reply.get("idempotent") is False:
            self.unknown.add(call._replace(idempotent=False))

    def noted(self, call: Call, outcome: Outcome) -> Outcome:
        if call.attempt > 1:
            self.unknown.discard(call.path)
        if outcome.failure is None:
            self.tool_records.pop(call.path, None)
        elif is_unknown(outcome.failure, outcome.idempotent):
            self.unknown.add(call._replace(idempotent=outcome.idempotent), outcome.failure)
        return outcome if self._follows_traits else outcome._replace(idempotent=None)

    def page_of_records(self, path: str, start: int) -> list[str]:
        """As many as one answer to a query holds."""
        page: list[str] = []
        room = PART_BYTES
        for record in self.tool_records.get(path, [])[start:]:
            if (room := room - len(record)) < 0 and page:
                break
            page.append(record)
        return page
