"""Checks schedules and webhooks, which otherwise fail only when they first fire."""

import datetime
from collections.abc import Iterator
from typing import Any

from tejun.language import Diagnostic, Schedule, Webhook, Workflow, suggest
from tejun.language.inputs import accept_value

from .names import unknown
from .outline import UNKNOWN, constant_of, expressions_of

REQUEST_FIELDS = ("json", "text", "query", "headers")


def check_triggers(workflow: Workflow) -> Iterator[Diagnostic]:
    for trigger in workflow.triggers:
        yield from _inputs(trigger, workflow)
        if isinstance(trigger, Schedule):
            yield from _schedule(trigger)
            yield from _names(trigger.inputs, [], "a schedule")
        else:
            yield from _webhook(trigger)
    yield from _duplicate_webhooks(workflow)


def _duplicate_webhooks(workflow: Workflow) -> Iterator[Diagnostic]:
    """Triggers may share an address to treat different events differently. These two take the same ones."""
    first: dict[object, Webhook] = {}
    for trigger in (each for each in workflow.triggers if isinstance(each, Webhook)):
        filters = tuple(each.text.strip() for each in expressions_of([trigger.each, trigger.condition], []))
        if (other := first.setdefault((trigger.webhook, filters), trigger)) is not trigger:
            message = f'the webhook "{trigger.webhook}" is also on line {other.node.at.line}, so a request runs twice'
            hint = "rename this one, or give each its own `if`"
            yield Diagnostic(trigger.node.find("webhook").at, "duplicate-webhook", message, hint, "warning")


def _inputs(trigger: Schedule | Webhook, workflow: Workflow) -> Iterator[Diagnostic]:
    if (declared := workflow.inputs) is None:
        return
    for name, value in trigger.inputs.items():
        node = trigger.node.find("inputs", name)
        if name not in declared:
            message = f'the workflow has no input "{name}"'
            yield Diagnostic(node.key_at, "unknown-input", message, suggest(name, declared, "inputs"))
        elif constant_of(value) is not UNKNOWN and (value is not None or declared[name].required):
            try:
                accept_value(declared[name], value)
            except ValueError as error:
                yield Diagnostic(node.at, "wrong-type", f'the input "{name}" {error}')
    for name, spec in declared.items():
        if spec.required and name not in trigger.inputs:
            hint = "add it to the trigger's `inputs`, or declare a default"
            yield Diagnostic(trigger.node.at, "missing-input", f'this trigger does not give the input "{name}"', hint)


def _webhook(hook: Webhook) -> Iterator[Diagnostic]:
    single = ["request", "event"]
    yield from _names(hook.secret, ["secrets"], "`secret`")
    yield from _names(hook.each, ["request"], "`each`")
    yield from _names([hook.condition, hook.dedupe, hook.batch and hook.batch.key], single, "this webhook")
    yield from _names(hook.inputs, ["events"] if hook.batch else single, "this webhook's `inputs`")


def _names(value: Any, names: list[str], place: str) -> Iterator[Diagnostic]:
    known = [*names, "env"]
    for expression in expressions_of(value, []):
        for path in expression.reads:
            if path[0] not in known:
                hint = suggest(path[0], known, "names here")
                if path[0] == "events" and "event" in names:
                    hint = "`events` exists only in the `inputs` of a webhook with `batch`"
                yield unknown(expression, path, f'{place} cannot read "{path[0]}"', hint)
            elif path[0] == "request" and path[1:] and path[1] not in REQUEST_FIELDS:
                hint = suggest(path[1], REQUEST_FIELDS, "fields")
                yield unknown(expression, path, f'request has no "{path[1]}"', hint)


def _schedule(schedule: Schedule) -> Iterator[Diagnostic]:
    if problem := _cron_problem(schedule.cron):
        hint = 'the fields are minute, hour, day, month and weekday, as in "0 9 * * 1-5"'
        yield Diagnostic(schedule.node.find("cron").at, "bad-schedule", problem, hint)
    if schedule.timezone != "UTC":
        from zoneinfo import ZoneInfo, available_timezones

        try:
            ZoneInfo(schedule.timezone)
        except (KeyError, ValueError, OSError):
            if known := available_timezones():  # With no database at all, we cannot tell.
                hint = suggest(schedule.timezone, sorted(known)) or "use an IANA name, such as Asia/Tokyo"
                message = f'no time zone is named "{schedule.timezone}"'
                yield Diagnostic(schedule.node.find("timezone").at, "bad-schedule", message, hint)


def _cron_problem(cron: str) -> str:
    if (count := len(cron.split())) != 5:
        return f"`cron` needs five fields, and has {count}"
    try:
        from cronsim import CronSim, CronSimError
    except ImportError:
        return ""
    try:
        next(CronSim(cron, datetime.datetime(2000, 1, 1)))
    except CronSimError as error:
        return f"`cron` is not valid: {str(error).lower()}"
    except StopIteration:
        return "`cron` matches no date"
    return ""
