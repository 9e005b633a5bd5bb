"""Keeps a driver for each trigger of the served folder, and passes time and requests on to them.

A driver may be a plugin's, so one that fails is logged and shown, and the others go on.
"""

import logging
from collections import Counter
from typing import Any, NamedTuple

from tejun.control.pool import QueueFull, RunPool
from tejun.control.runner import TaskRunner
from tejun.control.workflow_folder import Entry, WorkflowFolder
from tejun.language import ExpressionError, WorkflowError
from tejun.storage.store import Store
from tejun.tasks.secrets import Secrets

from .driver import Driver
from .http import RequestRefused, TriggerRequest, TriggerResponse, parse_body

log = logging.getLogger(__name__)

TIDY_SECONDS = 3600


class TriggerStatus(NamedTuple):
    label: str
    note: str
    problem: str
    facts: dict[str, Any]


class TriggerHost:
    """`reload` and `tick` are for one thread. `reload` swaps the tables whole, so requests need no lock."""

    def __init__(self, folder: WorkflowFolder, pool: RunPool, store: Store) -> None:
        self._folder = folder
        self._pool = pool
        self._store = store
        self._drivers: dict[str, dict[str, Driver]] = {}
        """By the workflow's path, and then by origin."""
        self._routes: dict[str, list[Driver]] = {}
        self._failures: dict[tuple[str, str], str] = {}
        self._problems: set[tuple[str, str, str]] = set()
        self._next_tidying = 0.0

    def reload(self) -> None:
        """Take up the folder's workflows as they are now."""
        drivers: dict[str, dict[str, Driver]] = {}
        routes: dict[str, list[Driver]] = {}
        problems = set()
        for entry in self._folder.entries.values():
            if entry.runner is None:
                continue
            file, known = self._store.portable(entry.path), self._drivers.get(entry.path, {})
            repeats: Counter[str] = Counter()
            for trigger in entry.runner.definition.triggers:
                origin = f"{trigger.kind}:{trigger.name}"
                repeats[origin] += 1
                origin += f" #{repeats[origin]}" if repeats[origin] > 1 else ""
                try:
                    stored = self._store.trigger_events
                    driver = known.get(origin) or trigger.driver(file, origin, self._pool, stored)
                    driver.load(trigger, entry.runner)
                    if problem := driver.problem():
                        problems.add((file, ", ".join(driver.paths()) or origin, problem))
                    for path in driver.paths():
                        routes.setdefault(path, []).append(driver)
                    drivers.setdefault(entry.path, {})[origin] = driver
                except Exception as error:
                    self._fail(file, origin, _explained(error, entry.runner))
        for file, what, problem in sorted(problems - self._problems):
            log.warning("%s refuses %s: %s", file, what, problem)
        self._drivers, self._routes, self._problems = drivers, routes, problems

    def tick(self, now: float) -> None:
        for driver in (each for drivers in self._drivers.values() for each in drivers.values()):
            try:
                driver.tick(now)
                self._failures.pop((driver.file, driver.origin), None)
            except Exception as error:
                self._fail(driver.file, driver.origin, _explained(error, driver.runner))
        if now >= self._next_tidying:
            self._next_tidying = now + TIDY_SECONDS
            self._store.trigger_events.forget_old_keys(now)

    def listens_at(self, path: str) -> bool:
        return path in self._routes

    def receive(self, request: TriggerRequest) -> TriggerResponse:
        """Store all that the request starts, or nothing."""
        drivers = self._verified(request)
        try:
            events = [(driver, names) for driver in drivers for names in driver.receive(request)]
            with self._pool.admitting() as admission:
                for driver, names in events:
                    driver.admit(admission, names)
        except ExpressionError as error:
            if (error.unset or ())[:2] in (("request", "json"), ("request", "text")):
                parse_body(request.text())  # If the body is not text or JSON, this says why.
            raise RequestRefused(400, f"the request does not fit the trigger: {error}") from None
        return drivers[0].respond(request, [job.run_id for job in admission.jobs])

    def runs_alone(self, path: str, origin: str) -> bool:
        driver = self._drivers.get(path, {}).get(origin)
        return driver is not None and driver.runs_alone()

    def statuses(self, entry: Entry) -> list[TriggerStatus]:
        return [self._status(driver) for driver in self._drivers.get(entry.path, {}).values()]

    def _status(self, driver: Driver) -> TriggerStatus:
        try:
            problem = self._failures.get((driver.file, driver.origin)) or driver.problem()
            return TriggerStatus(driver.trigger.label, driver.note(), problem, driver.facts())
        except Exception as error:
            return TriggerStatus(driver.origin, "", _explained(error, driver.runner), Driver.facts(driver))

    def _verified(self, request: TriggerRequest) -> list[Driver]:
        verified, refusals = [], []
        for driver in self._routes.get(request.path, ()):
            try:
                driver.verify(request)
                verified.append(driver)
            except RequestRefused as refusal:
                refusals.append(refusal)
        if not verified:
            # The caller's own mistake (4xx) comes before the server's (5xx).
            unknown = RequestRefused(404, "no workflow has a trigger at this address")
            raise min(refusals, key=lambda each: each.status, default=unknown)
        return verified

    def _fail(self, file: str, origin: str, message: str) -> None:
        """Logs a failure once, however many ticks it lasts."""
        if self._failures.get((file, origin)) != message:
            log.error("%s could not start for %s: %s", file, origin, message)
        self._failures[file, origin] = message


def _explained(error: Exception, runner: TaskRunner) -> str:
    is_ours = isinstance(error, ExpressionError | QueueFull | WorkflowError)
    message = str(error) if is_ours else f"{type(error).__name__}: {error}"
    return Secrets(runner.definition.names_read("secrets")).mask_text(message)
