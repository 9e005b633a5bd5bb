"""The workflows of the served folder, kept up to date as their files change."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tejun.check import check_workflow, find_workflows
from tejun.check.identity import duplicate_id
from tejun.check.triggers import check_kinds
from tejun.language import SUFFIXES, Diagnostic, Position, Source, Workflow, WorkflowError, in_order, shown_path
from tejun.storage.store import RunInfo, Store

from .runner import TaskRunner

log = logging.getLogger(__name__)

_NOT_WATCHED = ("node_modules", "__pycache__", "site-packages")


class Entry(NamedTuple):
    """One file. While it is `broken`, `runner` is that of its last good version, if any."""

    name: str
    path: str
    runner: TaskRunner | None
    findings: list[Diagnostic]
    broken: bool
    identity: str = ""
    """What its `runner`'s workflow is known by."""

    @property
    def title(self) -> str:
        return self.runner.definition.name if self.runner else self.name

    @property
    def workflow(self) -> Workflow | str:
        """For `Store.runs`, which has to read a file that it is given by its path."""
        return self.runner.definition if self.runner else self.path

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.findings if each.severity == "error"]

    @property
    def can_run(self) -> bool:
        """Python files are imported as they are now, so they have no last good version."""
        return self.runner is not None and not self.runner.catalog().missing(self.runner.definition)

    def is_affected_by(self, edited: set[str]) -> bool:
        if self.broken or self.runner is None:
            return True
        return any(path in self.runner.definition.files or path.lower().endswith(".py") for path in edited)


class WorkflowFolder:
    """`refresh` is for one thread. It swaps `entries` whole, so others read them without a lock."""

    def __init__(self, directory: str, store: Store, tasks: Iterable[str] = ()) -> None:
        self.directory = os.path.abspath(directory)
        self.entries: dict[str, Entry] = {}
        self._store = store
        self.tasks = tuple(tasks)
        self._stamps: dict[str, object] | None = None

    def named(self, name: str) -> list[Entry]:
        """The workflow with this name, or else those in subfolders with this stem."""
        entries = self.entries
        if name in entries:
            return [entries[name]]
        return [entry for entry in entries.values() if Path(entry.path).stem == name]

    def at(self, path: str) -> Entry | None:
        return next((entry for entry in self.entries.values() if entry.path == path), None)

    def entry_of(self, run: RunInfo) -> Entry | None:
        """The run's workflow, under whichever name its file has now."""
        with_its_id = (entry for entry in self.entries.values() if entry.identity == run.workflow)
        return ("." not in run.workflow and next(with_its_id, None)) or self.at(run.file)

    def owns(self, run: RunInfo) -> bool:
        """Whether it is a run of this folder's workflows, or one that a server started from a file that is gone."""
        if self.contains(run.file) or self.entry_of(run):
            return True
        return bool(run.origin) and not os.path.exists(run.file)

    def contains(self, path: str) -> bool:
        """Whether the path, with links followed, is inside the served folder."""
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.directory))

    def refresh(self) -> bool:
        """Load the workflows again if any file has changed, and return whether one had."""
        stamps = {path: _stamp(path) for path in self._watched()}
        if stamps == self._stamps:
            return False
        edited = {path for path, _ in stamps.items() ^ (self._stamps or {}).items()}
        self._stamps = stamps
        # A bad edit can make a file look like no workflow at all.
        known = {entry.path: entry for entry in self.entries.values() if os.path.isfile(entry.path)}
        paths = {*map(os.path.abspath, find_workflows(self.directory, among=edited)), *known}
        entries: dict[str, Entry] = {}
        for path in sorted(filter(self.contains, paths)):
            file = Path(path).relative_to(self.directory).as_posix()
            name = os.path.splitext(file)[0]
            name = file if name in entries else name
            before = known.get(path)
            if before and not before.is_affected_by(edited):
                entries[name] = before._replace(name=name)
            else:
                entries[name] = self._load(name, path, before)
        self.entries = _without_duplicates(entries, {(entry.path, entry.identity) for entry in known.values()})
        for entry in self.entries.values():
            if entry.runner:
                self._store.former_names.claim(entry.runner.definition)
        return True

    def _load(self, name: str, path: str, before: Entry | None) -> Entry:
        shown = shown_path(path)
        try:
            runner = TaskRunner(shown, store=self._store, verbose=False, tasks=self.tasks)
            if problems := runner.catalog().missing(runner.definition):
                raise WorkflowError(problems)
            findings = in_order(check_workflow(shown, tasks=self.tasks))
            # These are looked for again, because a comment can silence them among the findings.
            if problems := [each for each in check_kinds(runner.definition) if each.severity == "error"]:
                raise WorkflowError(problems)
        except WorkflowError as error:
            findings = error.diagnostics or [Diagnostic(Position(Source(shown)), "file", str(error))]
            last_good = before or Entry(name, path, None, [], False)
            if list(map(str, findings)) != list(map(str, last_good.findings)):
                outcome = "its last good version stays in use" if last_good.can_run else "it cannot run"
                log.error("%s has errors, so %s\n%s", shown, outcome, error)
            return last_good._replace(name=name, findings=findings, broken=True)
        if before and not (before.runner and _texts(before.runner) == _texts(runner) and not before.broken):
            log.info("%s was loaded again", shown)
        errors = [str(each) for each in findings if each.severity == "error"]
        if errors and not (before and errors == [str(each) for each in before.errors]):
            log.warning("%s is in use, but is likely to fail\n%s", shown, "\n".join(errors))
        return Entry(name, path, runner, findings, False, self._store.project.identity(runner.definition))

    def _watched(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self.directory):
            folders[:] = [each for each in folders if not each.startswith(".") and each not in _NOT_WATCHED]
            yield from (os.path.join(folder, each) for each in files if each.lower().endswith((*SUFFIXES, ".py")))
        for entry in self.entries.values():
            yield from entry.runner.definition.files if entry.runner else ()


def _without_duplicates(entries: dict[str, Entry], served: set[tuple[str, str]]) -> dict[str, Entry]:
    """Of the files that share an `id`, only one that was `served` under it already, by path and identity, may run."""
    sharing: dict[str, list[Entry]] = {}
    for entry in entries.values():
        if entry.runner:
            sharing.setdefault(entry.identity, []).append(entry)
    for rivals in (each for each in sharing.values() if len(each) > 1):
        workflows = {entry.path: entry.runner.definition for entry in rivals if entry.runner}
        for entry in (each for each in rivals if (each.path, each.identity) not in served):
            other = next(workflow for path, workflow in workflows.items() if path != entry.path)
            problem = duplicate_id(workflows[entry.path], other)
            log.error("%s has errors, so it cannot run\n%s", shown_path(entry.path), problem)
            entries[entry.name] = Entry(entry.name, entry.path, None, [problem], True)
    return entries


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _texts(runner: TaskRunner) -> list[str]:
    return [each.source.text for each in runner.definition.files.values()]
