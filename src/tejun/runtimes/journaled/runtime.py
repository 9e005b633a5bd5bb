"""The local runtime with a journal around each call: what is recorded answers at once, the rest is recorded."""

import time
from typing import Any

from tejun.engine.events import Event
from tejun.engine.failure import Cancelled, Failure, Waiting
from tejun.engine.runtime import Call, Expired, Outcome, T, Work
from tejun.runtimes.local import Attempt, LocalRuntime
from tejun.runtimes.shared.attempts import RunResources
from tejun.runtimes.shared.calling import unanswered
from tejun.storage.journal import Journal
from tejun.storage.records import Record

_INTERRUPTED = Failure("the run was stopped in the middle of this step", "UnknownOutcome", harmless=False)
_RESULT_LOST = Failure("it succeeded, but the journal does not have its result", "UnknownOutcome", harmless=False)


class JournaledRuntime(LocalRuntime):
    def __init__(self, run: RunResources, attempt: Attempt, journal: Journal) -> None:
        super().__init__(run, attempt, run.emit)
        self._journal = journal
        self._cache = journal.cache(run.catalog, run.directory)
        self._records = dict(journal.records)  # Those that replay has not reached yet.
        self._acted_at = {
            (last.step, last.element): path
            for path, (*_, last) in self._records.items()
            if last.element and last.may_have_acted
        }
        self._unstored = ""
        self._spent_before: dict[str, list[dict[str, Any]]] = {}
        for path, usage in journal.spending() if journal.resumed else ():
            run.ledger.add(path, usage["input_tokens"] + usage["output_tokens"], usage["cost"])
            self._spent_before.setdefault(path, []).append(usage)

    async def call(self, call: Call) -> Outcome:
        for usage in self._spent_before.pop(call.path, ()):
            self.emit(Event("usage", self.run_id, self.now(), call.step, call.path, data=usage))
        described = self._journal.describe(call)
        records = self._records.pop(call.path, [])
        last = records[-1] if records else None
        must_not_repeat = last and last.may_have_acted and not call.definition.idempotent
        if last is None or (last.call != described and not must_not_repeat):
            if self._records and not call.definition.idempotent:
                await self.raise_if_cancelled()
                if self._was_done_elsewhere(call):
                    return Outcome(call.attempt, failure=_list_changed(call))
            return await self._live(call, described, records)
        if last.call != described and last.element not in (None, self._journal.element_of(call)):
            return Outcome(call.attempt, failure=_list_changed(call))
        times = records[0].started, last.ended or last.started
        if last.failure or last.outputs is not None:
            self._journal.reuse(records)
            return Outcome(last.attempt, last.outputs, last.failure, replayed=times)
        if must_not_repeat:
            await self.raise_if_cancelled()  # If a sibling's failure cancelled it before, that happens again first.
            failure = _RESULT_LOST if last.status == "succeeded" else _INTERRUPTED
            return Outcome(last.attempt, failure=failure, replayed=times)
        # An attempt that was cut short is made again, and uses up no retry.
        asked = last.started if last.status == "waiting" else None
        return await self._live(call._replace(attempt=last.attempt), described, [last], asked)

    async def bound(self, seconds: float, path: str, work: Work[T]) -> T:
        recorded = self._records.pop(path, None)
        try:
            return await super().bound(0 if recorded else seconds, path, work)
        except Expired:
            if not recorded:
                self._journal.expire(path)
            raise

    async def _live(self, call: Call, described: str, stale: list[Record], asked: float | None = None) -> Outcome:
        step, journal = call.definition, self._journal
        key, cached = self._cache.look_up(call)
        await self.take_turn(call, paced=cached is None)
        started = asked or time.time()
        deadline = step.timeout_seconds and started + step.timeout_seconds
        number = journal.begin(call, described, started, stale)
        try:
            if cached is not None:
                outcome = Outcome(call.attempt, cached, cached=True)
            elif asked and deadline and time.time() >= deadline:
                outcome = Outcome(call.attempt, failure=unanswered(step.timeout_seconds or 0))
            else:
                outcome = await self.attempt(call)
        except Cancelled:
            journal.cancel(number)
            raise
        except Waiting as question:
            if not (obstacle := self._why_not_park()):
                self._park(call, number, question.message, deadline)
                raise
            outcome = Outcome(call.attempt, failure=obstacle)
        if lost := journal.end(number, outcome):
            self._unstored = f'the result of "{call.step}" holds {lost}, which cannot be stored'
        elif key and not (outcome.failure or outcome.cached):
            self._cache.put(key, outcome.outputs or {})
        if not step.idempotent:
            journal.commit(durable=True)
        return outcome

    def _why_not_park(self) -> Failure | None:
        if self.scheduler.root.cancelled:  # And this is its `finally`.
            return Failure("the run was cancelled while this waited for an answer", "Rejected")
        message = f"the run cannot wait here, because {self._unstored}; return JSON values, bytes or dates"
        return Failure(message, "OutputError", fatal=True) if self._unstored else None

    def _park(self, call: Call, number: int, message: str, deadline: float | None) -> None:
        self._journal.park(number, call.path, deadline)
        self.emit(Event("approval_requested", self.run_id, self.now(), call.step, call.path, data={"message": message}))

    def _was_done_elsewhere(self, call: Call) -> bool:
        """Whether the step has acted on this element at another place in its list, which was then reordered.

        Ask once all replay has caught up. An element that was also met here is in the list twice.
        """
        path = self._acted_at.get((call.step, self._journal.element_of(call) or ""))
        return path in self._records and not self._journal.has_met(call)


def _list_changed(call: Call) -> Failure:
    message = (
        "the list has changed since this `idempotent: false` step acted on some of it; keep each element in its "
        f"place and add new ones at the end, or resume with --from {call.step} to do them all again"
    )
    return Failure(message, "InputError", fatal=True)
