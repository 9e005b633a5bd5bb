"""Takes over a stored run, to resume, answer or cancel it."""

import json
import time
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from tejun.engine.failure import Failure
from tejun.engine.plan import Plan
from tejun.engine.result import Question
from tejun.engine.runtime import RunFacts
from tejun.language import Workflow, WorkflowError
from tejun.runtimes.facts import new_facts
from tejun.runtimes.shared.calling import failure_of
from tejun.storage.codec import Unstorable
from tejun.storage.database import Database
from tejun.storage.journal import Journal
from tejun.storage.locks import Holder, is_alive
from tejun.storage.ownership import holding
from tejun.storage.packing import Unpacker
from tejun.tasks.approval import Answer, Rejected
from tejun.tasks.secrets import Secrets

from .replay import paths_to_forget, read_records, refuse_renamed_steps


class RunStateError(WorkflowError):
    """The run is not in a state that allows this: it is held by another process, or over, or not waiting."""


def take_over(
    database: Database,
    run_id: str,
    workflow: Workflow,
    tasks: tuple[str, ...],
    secrets: Secrets,
    holder: Holder | None,
    *,
    from_step: str | None = None,
    answer: tuple[Answer, str | None] | None = None,
    to_cancel: bool = False,
) -> tuple[Journal, Plan]:
    """Hold a stored run and make its records ready for replay. If anything is refused, nothing has changed."""
    with holding(database, run_id, secrets, holder) as (journal, connection):
        [row] = database.query("SELECT * FROM runs WHERE id = ?", run_id)
        status, summary = row["status"], json.loads(row["summary"] or "{}")
        if row["holder"] != journal.holder.name and is_alive(database.directory, row["holder"]):
            raise RunStateError(f"run {run_id} is running in another process; wait for it, or cancel it")
        if (status == "succeeded" and not from_step) or (to_cancel and status in ("failed", "cancelled")):
            hint = "" if to_cancel or answer else "; to run a part of it again, name a step with --from"
            ending = "was cancelled" if status == "cancelled" else status
            raise RunStateError(f"run {run_id} is over (it {ending}){hint}")
        journal.run, journal.resumed = row["number"], True
        if answer:
            waiting = [Question(*each) for each in summary.get("waiting", ())]
            if not waiting:
                raise RunStateError(f"run {run_id} is not waiting for an approval (its status is {status})")
            _record_answer(journal, question_to_answer(run_id, waiting, answer[1]), answer[0], secrets)
            journal.commit()
        unpacker = Unpacker(database, journal.run, secrets)
        plan = _read_plan(database, row, unpacker, workflow, tasks)
        journal.records = read_records(database, journal.run, unpacker)
        if not from_step:
            refuse_renamed_steps(journal.records, workflow)
        error = Failure.from_dict(summary["error"]) if summary.get("error") else None
        forgotten = [
            record
            for path in paths_to_forget(journal.records, workflow, status, error, from_step)
            for record in journal.records.pop(path)
        ]
        if any(record.cleanup for record in forgotten):
            journal.warnings.append("`finally` has already run, and may have removed things that later steps need")
        journal.forget(forgotten)
        sql = "SELECT coalesce(max(number), 0) FROM attempts WHERE run = ?"
        journal.last_number = connection.execute(sql, (journal.run,)).fetchone()[0]
        connection.execute("DELETE FROM steps WHERE run = ?", (journal.run,))
        connection.execute(
            "UPDATE runs SET status = 'running', holder = ?, plan = ?, ended = NULL, deadline = NULL, summary = NULL"
            " WHERE number = ?",
            (journal.holder.name, journal.pack_plan(plan), journal.run),
        )
        journal.packer.write_blobs(connection, journal.run)
        journal.commit()
    return journal, plan


def _read_plan(database: Database, row: Any, unpacker: Unpacker, workflow: Workflow, tasks: tuple[str, ...]) -> Plan:
    stored = json.loads(row["plan"])
    try:
        inputs = unpacker.unpack(stored["inputs"])
    except Unstorable as kind:
        raise WorkflowError(f"run {row['id']} cannot go on: its inputs held {kind}, which cannot be stored") from None
    for name, spec in (workflow.inputs or {}).items():
        if spec.required and name not in inputs:
            raise WorkflowError(f'run {row["id"]} began without the input "{name}"; give it a default, or run anew')
        inputs.setdefault(name, spec.default)
    env = {**new_facts(workflow).env, **unpacker.unpack(stored["env"])}
    facts = RunFacts(row["id"], stored["started_at"], stored["url"], env)
    return Plan(workflow, inputs, facts, database.absolute(stored["directory"]), tasks)


class _AtAStep(Protocol):
    @property
    def step(self) -> str: ...
    @property
    def path(self) -> str: ...


Q = TypeVar("Q", bound=_AtAStep)


def question_to_answer(run_id: str, waiting: Sequence[Q], step: str | None) -> Q:
    """The one approval that a step's id or path stands for, or the only one."""
    at_path = [each for each in waiting if step == each.path]
    matching = at_path or [each for each in waiting if step in (None, each.step)]
    if len(matching) != 1:
        problem = "waits for several approvals" if matching else f'is not waiting for an answer to "{step}"'
        names = ", ".join(each.path for each in waiting[:20])
        raise RunStateError(f"run {run_id} {problem}; name one of these with --step: {names}")
    return matching[0]


def _record_answer(journal: Journal, question: Question, answer: Answer, secrets: Secrets) -> None:
    sql = "SELECT number, outcome FROM attempts WHERE run = ? AND path = ? AND status = 'waiting' AND NOT forgotten"
    [row] = journal.database.query(sql, journal.run, question.path)
    if time.time() >= (json.loads(row["outcome"])["deadline"] or float("inf")):
        journal.warnings.append(f'the answer came too late: "{question.path}" has timed out')
        return
    try:
        journal.end(row["number"], "succeeded", {"outputs": journal.packer.pack(answer.outputs(), lossy=True)})
    except Rejected as rejection:
        journal.end(
            row["number"],
            "failed",
            {"failure": failure_of(rejection, secrets)._replace(traceback="")._asdict()},
        )
