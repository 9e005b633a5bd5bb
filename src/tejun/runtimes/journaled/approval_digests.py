"""What an approval's answer covers, as the journal keeps it, and whether that still holds on replay."""

from typing import Any

from tejun.engine.approved_values import ApprovedValues, ValuePath
from tejun.engine.failure import Suspended, Waiting
from tejun.engine.interpreter import Interpreter
from tejun.engine.plan import Plan
from tejun.engine.runtime import Call, Outcome, T, Work
from tejun.language import Workflow
from tejun.language.question import derived_question_id
from tejun.runtimes.shared.runtime import BaseRuntime
from tejun.runtimes.shared.scheduler import Scheduler
from tejun.storage.codec import Unstorable, encode
from tejun.storage.runs.records import Records
from tejun.storage.values.packing import digest, dumps
from tejun.storage.values.restore_secrets import Restorer
from tejun.tasks.masking import credentials
from tejun.tasks.masking.secrets import Secrets

from .secret_records import restore_record

Covers = list[list[Any]]
"""Pairs of a value's path and its digest. A secret goes into a digest by its name."""

_UNKNOWN = "?"
"""In place of the digest of a value that cannot be stored, and so is never known to be the same."""
_MAX_NAMED = 5


class Digests:
    """Digests of one execution's values. All the elements of a loop may cover the same large one."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._known: dict[int, tuple[Any, str]] = {}

    def covers(self, later: ApprovedValues) -> Covers:
        return [[path, found] for path in sorted(later.paths(), key=repr) if (found := self._at(later, path))]

    def what_differs(self, later: ApprovedValues, covers: Covers) -> str:
        """Why an answer that `covers` these values does not hold now. Empty if it does."""
        before = {tuple(path): found for path, found in covers}
        changed, unseen = set(), set()
        for path in later.paths():
            known = next((path[:size] for size in range(len(path), 1, -1) if path[:size] in before), None)
            if known and (before[known] == _UNKNOWN or before[known] != self._at(later, known)):
                changed.add(_spelled(known))
            elif not known and self._at(later, path):
                unseen.add(_spelled(path))
        reasons = [
            changed and f"{_listed(changed)} {'has' if len(changed) == 1 else 'have'} changed",
            unseen and f"a later step now reads {_listed(unseen)}",
        ]
        return ", and ".join(reason for reason in reasons if reason)

    def _at(self, later: ApprovedValues, path: ValuePath) -> str | None:
        try:
            value = later.at(path)
        except LookupError:
            return None
        if id(value) not in self._known:
            try:
                self._known[id(value)] = value, digest(dumps(encode(value, self._secrets)))
            except Unstorable:
                return _UNKNOWN
        return self._known[id(value)][1]


def recover_questions(plan: Plan, records: Records, restorer: Restorer, secrets: Secrets) -> dict[str, dict[str, Any]]:
    """The id and covers of each approval by its path, for a run that was stored without them.

    They are found by replaying the run's own copy of its workflow, which calls no task.
    """
    replay = _ReplayOnly(plan.facts.id, records, restorer, secrets)
    replay.scheduler.run(Interpreter(replay, plan.facts).run(plan.workflow, plan.inputs))
    return replay.questions


class _ReplayOnly(BaseRuntime):
    def __init__(self, run_id: str, records: Records, restorer: Restorer, secrets: Secrets) -> None:
        super().__init__(run_id, Scheduler(), secrets, lambda event: None)
        self.questions: dict[str, dict[str, Any]] = {}
        self._records = records
        self._restorer = restorer
        self._digests = Digests(secrets)

    async def call(self, call: Call) -> Outcome:
        self.hold_credentials(call)
        records = self._records.get(call.path)
        last = await restore_record(records[-1], call, records[-1].call, self._restorer, self) if records else None
        if last and call.approved_values:
            question_id = derived_question_id(self.run_id, call.path)
            self.questions[call.path] = {"id": question_id, "covers": self._digests.covers(call.approved_values)}
        if last and (last.failure or last.outputs is not None):
            return Outcome(max(last.attempt, call.attempt), last.outputs, last.failure)
        await self.raise_if_cancelled()
        raise Waiting({}) if last and last.status == "waiting" else Suspended

    def hold_inputs(self, workflow: Workflow, inputs: dict[str, Any]) -> None:
        self.secrets.hold(credentials.of_workflow_inputs(workflow, inputs))

    async def bound(self, seconds: float, path: str, work: Work[T]) -> T:
        return await (super().bound(0, path, work) if path in self._records else work)


def _spelled(path: ValuePath) -> str:
    _, name, *keys = path
    return str(name) + "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in keys)


def _listed(names: set[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(f"`{name}`" for name in sorted(names)[:_MAX_NAMED]) + more
