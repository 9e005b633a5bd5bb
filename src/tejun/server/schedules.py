"""Starts runs when their `cron` says so."""

import logging

from tejun.control.pool import Dispatcher, QueueFull
from tejun.control.workflow_folder import WorkflowFolder
from tejun.language import ExpressionError, Schedule, WorkflowError
from tejun.storage.store import Store

from .timetable import next_time
from .triggers import Trigger, is_new, value_of

log = logging.getLogger(__name__)

LATE_SECONDS = 60
"""A time that passed longer ago, while the machine slept, was missed."""


class Schedules:
    def __init__(self, library: WorkflowFolder, dispatcher: Dispatcher, store: Store) -> None:
        self._library = library
        self._dispatcher = dispatcher
        self._store = store
        self._due: dict[tuple[str, str, str], float] = {}

    def tick(self, now: float) -> None:
        """Start what has come due since the last call. A schedule counts from the call that first sees it."""
        due = {}
        for trigger in self._library.triggers(Schedule):
            rule = trigger.rule
            key = trigger.file, trigger.origin, rule.timezone
            moment = self._due.get(key)
            if moment is not None and now - moment > LATE_SECONDS:  # That one is missed, but a later one may be due.
                moment = next_time(rule.cron, rule.timezone, now - LATE_SECONDS).timestamp()
            if moment is not None and moment <= now:
                self._fire(trigger, moment)
            if moment is None or moment <= now:
                moment = next_time(rule.cron, rule.timezone, now).timestamp()
            due[key] = moment
        self._due = due

    def _fire(self, trigger: Trigger[Schedule], moment: float) -> None:
        rule, runner = trigger.rule, trigger.runner
        if rule.overlap == "skip" and self._dispatcher.is_going(runner.definition.path, trigger.origin):
            log.warning("%s skips %s: its last run is still going", trigger.file, trigger.origin)
            return
        try:
            with self._dispatcher.admitting() as admission:
                # A quick restart, a clock set back or a second server must not fire the same moment again.
                if is_new(self._store, trigger, moment):
                    inputs = value_of(rule.inputs, {})
                    admission.start(runner, inputs, trigger.origin, alone=rule.overlap != "allow")
        except (ExpressionError, QueueFull, WorkflowError) as error:
            log.error("%s could not start for %s: %s", trigger.file, trigger.origin, error)
