"""Says what a resume would do, by preparing it in a transaction that is then undone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from tejun.language import Step, Workflow
from tejun.runtimes.journaled.changes import changed_env, env_warnings
from tejun.runtimes.journaled.replay import has_acted
from tejun.storage.locks import Holder
from tejun.storage.ownership import StoredRun
from tejun.storage.runs.records import Record
from tejun.storage.store import Store
from tejun.storage.values.unpacking import Damaged
from tejun.tasks.masking.secrets import Secrets

from .runner import TaskRunner

MAX_PATHS = 5


class PreviewedStep(NamedTuple):
    """The `times` that one step has run, as visits or elements, with the first few of their `paths`."""

    step: str
    paths: list[str]
    times: int
    note: str


class ResumePreview(NamedTuple):
    """Of the steps that have run, which run `again` and which are `reused`.

    A reused one that is safe to repeat still runs again if it comes to get other inputs.
    """

    again: list[PreviewedStep]
    reused: list[PreviewedStep]
    warnings: list[str]
    changed_env: list[str]


class _Undo(Exception):
    pass


def preview_resume(runner: TaskRunner, store: Store, run_id: str, holder: Holder, **choices: Any) -> ResumePreview:
    """Raises what `prepare_resume` would, given these `choices`."""
    with _undone(store):
        before = StoredRun(store, run_id, Secrets.of(runner.definition), holder).records()
        edited = _edited_steps(store, run_id, runner.definition, {last.step for *_, last in before.values()})
        run = runner.prepare_resume(run_id, holder=holder, **choices)
    assert run.journal
    groups: dict[tuple[bool, str, str], list[str]] = {}
    for path, (*_, last) in before.items():
        if last.step:
            kept = run.journal.records.get(path)
            again, note = _fate_of_kept(kept[-1], run.workflow, edited) if kept else _fate_of_lost(last, run.workflow)
            groups.setdefault((again, last.step, note), []).append(path)
    listed: dict[bool, list[PreviewedStep]] = {True: [], False: []}
    for (again, step, note), paths in groups.items():
        listed[again].append(PreviewedStep(step, paths[:MAX_PATHS], len(paths), note))
    about_env = set(env_warnings(run.plan))
    warnings = [each for each in run.journal.warnings if each not in about_env]
    return ResumePreview(listed[True], listed[False], warnings, changed_env(run.plan))


@contextmanager
def _undone(store: Store) -> Iterator[None]:
    with suppress(_Undo), store.transaction():
        yield
        raise _Undo


def _fate_of_lost(record: Record, workflow: Workflow) -> tuple[bool, str]:
    step = workflow.find_step(record.step)
    if has_acted(record, workflow):
        return True, f"{_acted(record)}, and acts again"
    if step and step.traits.waits_for_person:
        return True, "asks again"
    return True, "may come from the cache" if step and step.cache and record.outputs is not None else ""


def _fate_of_kept(record: Record, workflow: Workflow, edited: set[str]) -> tuple[bool, str]:
    step = workflow.find_step(record.step)
    if record.settled:
        return False, "took effect, by your word"
    if has_acted(record, workflow):
        return False, f"{_acted(record)}, so it is not repeated"
    if record.step in edited:
        return True, "was edited"
    if record.status == "waiting":
        return True, "goes on waiting"
    if record.is_unfinished:
        return True, "its result is secret, so it was not kept" if step and step.secret else ""
    return False, "its failure stands" if record.failure else ""


def _acted(record: Record) -> str:
    return "has acted" if record.status == "succeeded" else "may have acted"


def _edited_steps(store: Store, run_id: str, workflow: Workflow, names: set[str]) -> set[str]:
    def call_of(step: Step | None) -> list[Any]:
        written = step.node.plain() if step else {}
        return [written.get(key) for key in ("module", "inputs", "config")]

    with suppress(Damaged):
        copy = store.workflow(run_id)
        return {name for name in names if call_of(copy.find_step(name)) != call_of(workflow.find_step(name))}
    return set()
