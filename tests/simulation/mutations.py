"""Small ways to break tejun, each with the rule by which the simulation must notice."""

from typing import NamedTuple
from unittest.mock import patch

from tejun.runtimes.journaled.runtime import JournaledRuntime
from tejun.runtimes.shared.calling import failure_of
from tejun.storage.database import Database
from tejun.storage.journal import Journal

from .rules import LEAKED, LOST, TWICE, UNAPPROVED

_JOURNALED = "tejun.runtimes.journaled"
_AFTER_A_CRASH = f"{_JOURNALED}.runtime.JournaledRuntime._give_up_on"
_transaction, _commit, _give_up_on = Database.transaction, Journal.commit, JournaledRuntime._give_up_on


class Mutation(NamedTuple):
    """So that it is caught soon, it is tried only with these `faults`, on workflows whose JSON matches `shape`."""

    rule: str
    target: str
    replacement: object
    faults: list[str]
    shape: str = '"act-'

    def applied(self):
        return patch(self.target, self.replacement)


def _always_harmless(*arguments):
    return failure_of(*arguments)._replace(harmless=True)


def _giving_up_only_on(trait):
    async def give_up_on(self, call, record):
        return await _give_up_on(self, call, record) if call.idempotent is trait else record

    return give_up_on


def _never_sync(self, durable=False):
    return _transaction(self)


def _drop_failed_writes(self, **options):
    try:
        _commit(self, **options)
    except Exception:
        self._unwritten.clear()


def _any_question(run_id, waiting, *_):
    return waiting[0]


async def _take_for_done(self, call, record):
    return record._replace(outputs={})


_KILL = ["kill after an effect"]

MUTATIONS = {
    "take a lost reply for a refusal": Mutation(
        TWICE, "tejun.runtimes.shared.attempts.failure_of", _always_harmless, ["dropped reply"]
    ),
    "repeat a step that was acting at a crash": Mutation(TWICE, _AFTER_A_CRASH, _giving_up_only_on(None), _KILL),
    "let the server repeat any script": Mutation(TWICE, _AFTER_A_CRASH, _giving_up_only_on(False), _KILL, "unsaid"),
    "jump back to an unknown outcome": Mutation(
        TWICE,
        "tejun.engine.unknown_outcomes.UnknownOutcomes.refusal",
        lambda *_: None,
        ["dropped reply"],
        '"act", .{,150}max_visits',
    ),
    "take a POST for safe": Mutation(TWICE, "tejun.builtin.http._has_key", lambda inputs: True, _KILL, "POST"),
    "keep no record of tool calls": Mutation(
        TWICE, "tejun.storage.runs.tool_calls.StoredToolCalls.read", lambda self: {}, _KILL, "tools"
    ),
    "never sync": Mutation(TWICE, "tejun.storage.database.Database.transaction", _never_sync, ["power cut"]),
    "go on after a failed write": Mutation(
        TWICE, "tejun.storage.journal.Journal.commit", _drop_failed_writes, ["full disk"]
    ),
    "forget what has acted": Mutation(
        TWICE, f"{_JOURNALED}.replay.has_acted", lambda *_: False, ["resume from a draft"], 'draft.*"act-.*draft'
    ),
    "overlook a renamed step": Mutation(
        TWICE, f"{_JOURNALED}.resume.renamed_paths", lambda *_: set(), ["renamed step", "kill after a commit"]
    ),
    "overlook a reordered list": Mutation(
        LOST,
        "tejun.storage.journal.Journal.element_of",
        lambda *_: None,
        ["reordered list", "refusal"],
        'concurrency": ., "module": "act"',
    ),
    "take an interrupted step for done": Mutation(LOST, _AFTER_A_CRASH, _take_for_done, ["kill before an effect"]),
    "keep no secret inputs": Mutation(LOST, "tejun.storage.values.secret_inputs.keep", lambda *_: None, _KILL),
    "let an answer cover anything": Mutation(
        UNAPPROVED, f"{_JOURNALED}.approval_digests.Digests.what_differs", lambda *_: "", ["edit", "refusal"], "draft"
    ),
    "give an answer to any question": Mutation(
        UNAPPROVED, f"{_JOURNALED}.resume.question_to_answer", _any_question, ["double answer"], "draft.*draft.*draft"
    ),
    "store secrets": Mutation(LEAKED, "tejun.tasks.masking.secrets.Secrets.split", lambda self, text: [text], _KILL),
    "print secrets": Mutation(
        LEAKED, "tejun.tasks.masking.secrets.Secrets.mask_text", lambda self, text: text, ["refusal"], "token"
    ),
    "take no result for secret": Mutation(
        LEAKED, "tejun.tasks.masking.credentials.of_result", lambda *_: [], _KILL, "session.token"
    ),
}
