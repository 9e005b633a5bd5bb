"""One run as a worker sees it: its files, tasks and secrets there, and the attempts that it makes."""

import os
import time
from functools import cached_property
from typing import Any, NamedTuple

from tejun.engine.events import Event, EventKind
from tejun.engine.failure import Cancelled, Failure, Waiting
from tejun.engine.runtime import Call, Outcome
from tejun.language import Budget, Diagnostic, Workflow, WorkflowError
from tejun.runtimes.local import LocalRuntime
from tejun.runtimes.shared.attempts import Attempts, RunResources
from tejun.runtimes.shared.scheduler import Scheduler
from tejun.runtimes.shared.workers import Workers
from tejun.runtimes.tools import find_tool
from tejun.storage.cache import Cache
from tejun.storage.codec import decode
from tejun.storage.store import Store
from tejun.tasks.budget import Ledger
from tejun.tasks.catalog import Catalog
from tejun.tasks.registry import ServiceRegistry
from tejun.tasks.secrets import SecretChanged
from tejun.tasks.sources import is_file

from .runtime import HAND_OVER_SECONDS
from .wire import Job, Unsendable, pack_failure, sendable

MAX_LOG_CHARACTERS = 15_000
"""Of one attempt. Its log travels with its result, and must fit beside the largest."""

_ADVICE = "start each worker with `--tasks FILE`, or in a copy of the project that has the file"


class WorkerResources(NamedTuple):
    """What all runs on a worker share."""

    name: str
    registry: ServiceRegistry | None
    tasks: tuple[str, ...]
    store: Store
    scheduler: Scheduler
    workers: Workers


class WorkerRun:
    """Making one imports the run's tasks. After that, only the scheduler's thread may use it."""

    def __init__(self, job: Job, worker: WorkerResources) -> None:
        self._worker = worker
        self._directory = job.directory if os.path.isdir(job.directory) else os.getcwd()
        files = _as_deployed(job.workflow, job.sources, self._directory)
        self._catalog = Catalog(files[job.file], worker.registry, worker.tasks)
        self._used = sorted(
            {(name, step.module) for name, file in files.items() for step in file.all_steps.values() if step.module}
        )
        traits = [[name, task, *self._catalog.step_traits(files[name].path, task)] for name, task in self._used]
        self._job = job._replace(traits=traits)
        workflow, problems = self._job.load()
        self._files = _as_deployed(workflow, job.sources, self._directory)
        self._secrets = self._job.secrets()
        self._problems = self._catalog.missing(self._files[job.file], _ADVICE) or problems
        self._ledger = Ledger()
        self._cache = Cache(worker.store, self._catalog, self._secrets, self._directory)
        self._notes: dict[tuple[str, int], list[Event]] = {}

    def check(self) -> dict[str, Any]:
        """What the workflow needs to know before its first step. Raises `WorkflowError` if it cannot run here."""
        if self._problems:
            raise WorkflowError(map(self._located, self._problems))
        try:
            self._job.facts(self._secrets)
            decode(self._job.inputs, self._secrets)
        except SecretChanged as change:
            raise WorkflowError(
                f"the run's inputs hold {change.secret}, which has another value on the worker {self._worker.name}"
            ) from None
        except WorkflowError as error:
            raise WorkflowError(f"on the worker {self._worker.name}: {error}") from None
        tasks = {(name, module): self._catalog.find(module, self._files[name]) for name, module in self._used}
        timers = [key for key, task in tasks.items() if task and task.traits.timer]
        return {"timers": timers, "traits": self._job.traits}

    async def attempt(self, name: str, request: dict[str, Any]) -> dict[str, Any]:
        """The reply to the workflow, with `outputs`, `failure`, `question` or `cancelled`."""
        key = request["path"], request["attempt"]
        notes = self._notes[key] = []
        try:
            reply = self._reply(await self._outcome(name, request))
        except Waiting as waiting:
            reply = self._question(waiting.asked)
        except Cancelled:
            reply = {"cancelled": True}
        except WorkflowError as error:
            reply = self._failed(f"on the worker {self._worker.name}: {error}", "WorkerError")
        finally:
            self._notes.pop(key, None)
        return reply | {"notes": _abridged(notes)} if notes else reply

    async def _outcome(self, name: str, request: dict[str, Any]) -> Outcome:
        call = self._call(name, request)
        if problem := self._problem_with(call):
            raise WorkflowError(problem.message)
        key, cached = self._cache.look_up(call)
        if cached is not None:
            return Outcome(call.attempt, cached, cached=True)
        await self._runtime.take_turn(call)
        outcome = await self._runtime.attempt(call)
        if key and "outputs" in self._reply(outcome):
            self._cache.put(key, outcome.outputs or {})
        return outcome

    def _call(self, name: str, request: dict[str, Any]) -> Call:
        for prefix, _, spent in request["budgets"]:
            # The workflow knows what all workers had spent, and this worker what it has spent since.
            self._ledger.spent[prefix] = max(tuple(spent), self._ledger.spent_under(prefix))
        file = self._files[request["file"]]
        return Call(
            file.all_steps[request["id"]],
            file,
            name,
            request["path"],
            decode(request["inputs"], self._secrets),
            decode(request["config"], self._secrets),
            budgets=tuple((prefix, Budget(*budget)) for prefix, budget, _ in request["budgets"]),
            handling=(),
            cleanup="",
            attempt=request["attempt"],
            lengths=request.get("lengths", {}),
            delay=min(request["turn"] - time.time(), HAND_OVER_SECONDS),
        )

    def _reply(self, outcome: Outcome) -> dict[str, Any]:
        if outcome.failure:
            return {"failure": pack_failure(outcome.failure, self._secrets)}
        try:
            outputs = sendable(outcome.outputs or {}, self._secrets, "the task's result")
        except Unsendable as problem:
            return self._failed(str(problem), "OutputError")
        return {"outputs": outputs, "cached": True} if outcome.cached else {"outputs": outputs}

    def _question(self, asked: dict[str, Any]) -> dict[str, Any]:
        """Whole or not at all: nobody can approve what they cannot read."""
        try:
            sendable(asked, self._secrets, "the approval's question")
        except Unsendable as problem:
            return self._failed(str(problem), "InputError")
        return {"question": asked["message"], "form": {part: asked[part] for part in asked if part != "message"}}

    def _failed(self, message: str, kind: str) -> dict[str, Any]:
        return {"failure": pack_failure(Failure(message, kind), self._secrets)}

    def _problem_with(self, call: Call) -> Diagnostic | None:
        """Another worker accepted the run, so this one fails only the steps that it cannot do."""
        at = call.definition.node.find("module").at
        own = next((problem for problem in self._problems if problem.at == at), None)
        if own or not self._problems or self._catalog.find(call.definition.module, call.workflow):
            return own
        return self._problems[0]

    def _located(self, problem: Diagnostic) -> Diagnostic:
        mask = self._secrets.mask_text  # It may quote an error from importing the tasks.
        return problem._replace(
            message=f"{mask(problem.message)} on the worker {self._worker.name}", hint=mask(problem.hint)
        )

    @cached_property
    def _runtime(self) -> LocalRuntime:
        """Made on first use, as `Attempts` must be made on the scheduler's thread."""
        shared = self._catalog, self._secrets, self._ledger, self._worker.scheduler, self._worker.workers
        run = RunResources(self._job.id, self._directory, *shared, self._note, find_tool)
        return LocalRuntime(run, Attempts(run))

    def _note(self, event: Event) -> None:
        """What comes out of a task's channel goes to the workflow with the attempt's reply."""
        self._notes.get((event.path, event.attempt), []).append(event)


def _as_deployed(root: Workflow, sources: dict[str, str], directory: str) -> dict[str, Workflow]:
    """The run's files by name, placed in `directory`. A tasks file that is not there may have come with --tasks."""
    files: dict[str, Workflow] = {}
    texts = {os.path.abspath(os.path.join(directory, name)): text for name, text in sources.items()}
    for name, file in root.files.items():
        path = os.path.abspath(os.path.join(directory, file.source.name))
        folder = os.path.dirname(path)
        tasks = tuple(each for each in file.tasks if not is_file(each) or os.path.exists(os.path.join(folder, each)))
        files[name] = file._replace(path=path, tasks=tasks, files=files, texts=texts)
    return {file.source.name: file for file in files.values()}


def _abridged(notes: list[Event]) -> list[tuple[EventKind, float, dict[str, Any]]]:
    kept, room = [], MAX_LOG_CHARACTERS
    for note in notes:
        data = dict(note.data)
        if note.kind == "log":
            if room <= 0:
                continue
            text = data["message"]
            room -= len(text) + 10
            if room <= 0:
                data["message"] = f"{text[: max(len(text) + room, 0)]}… (the rest of this attempt's log is left out)"
        kept.append((note.kind, note.time, data))
    return kept
