"""The nodes that start a run, and the one that answers a webhook."""

import re
from collections.abc import Callable
from typing import Any

from tejun.importers.text import escape, literal
from tejun.language import to_text

from .export import Node, Settings, Unsupported
from .flow import Flow
from .stage import Stage
from .terms import constant

MANUAL = ("manualTrigger", "start")
CALLED = "executeWorkflowTrigger"

_TRIGGERS = ("start", "webhook", "cron", "interval", "emailReadImap")
_FIELD = r"(?i)[\d*/,a-z#-]+"


def is_trigger(node: Node) -> bool:
    return not node.incoming and (node.kind in _TRIGGERS or node.kind.lower().endswith("trigger"))


def declare_starts(flow: Flow) -> None:
    """With several triggers, the input `trigger` says which one a run starts from."""
    found = [node for node in flow.nodes.values() if is_trigger(node) and not node.disabled]
    # Old exports have a start node whether it is used or not.
    found = [node for node in found if node.outgoing] or found
    flow.starts = sorted(found, key=lambda node: node.kind not in MANUAL)
    if len(choices := _choices(flow)) > 1:
        description = "Which trigger the run starts from."
        flow.inputs["trigger"] = {"type": "string", "enum": choices, "default": choices[0], "description": description}


def _choices(flow: Flow) -> list[str]:
    return [flow.ids[node.name] for node in flow.starts if node.kind != CALLED]


def start_condition(stage: Stage) -> str:
    """When a run starts from this trigger, if not always. A caller is known by the items that it passes."""
    flow = stage.flow
    if stage.node not in flow.starts:
        return "false"
    if len(flow.starts) == 1:
        return ""
    if stage.node.kind == CALLED:
        return "initial_input.items is not null"
    tests = [f"initial_input.trigger == {literal(stage.id)}"] if "trigger" in flow.inputs else []
    return " and ".join(tests + ["initial_input.items is null"] * any(node.kind == CALLED for node in flow.starts))


def _start(stage: Stage, items: Any, fields: dict[str, str] | None = None) -> None:
    condition = start_condition(stage)
    if condition:
        stage.guarded(stage.id)
    stage.add("set", {"items": items}, {"items": stage.id}, **({"if_": condition} if condition else {}))
    stage.gives(single=isinstance(items, list), fields=fields)


def _register(stage: Stage, rule: dict[str, Any], inputs: dict[str, Any]) -> None:
    inputs = ({"trigger": stage.id} if "trigger" in stage.flow.inputs else {}) | inputs
    rule = rule | ({"inputs": inputs} if inputs else {})
    if stage.node in stage.flow.starts:
        stage.flow.triggers.append(rule)


def manual(stage: Stage) -> None:
    _start(stage, [{}])


def called(stage: Stage) -> None:
    stage.settings.ignore("inputSource")
    if any([stage.settings.get("workflowInputs.values"), stage.settings.get("jsonExample")]):
        stage.differs("It passes on the caller's items whole, not only the fields that it declares.")
    default: Any = None if len(stage.flow.starts) > 1 else [{}]
    stage.flow.inputs["items"] = {"type": "array", "default": default, "description": "What the caller passes."}
    _start(stage, "${initial_input.items}")


def chat(stage: Stage) -> None:
    is_only = stage.flow.starts == [stage.node]
    stage.flow.inputs["message"] = {"type": "string", **({} if is_only else {"default": ""})}
    stage.flow.inputs["session"] = {"type": "string", "default": ""}
    item = {"chatInput": "${initial_input.message}", "sessionId": "${initial_input.session}", "action": "sendMessage"}
    _start(stage, [item], dict.fromkeys(item, "string"))
    stage.differs("There is no chat window. Each run takes one `message`.")


def webhook(stage: Stage) -> None:
    settings, flow = stage.settings, stage.flow
    path = settings.fixed("path", "") or to_text(stage.node.raw.get("webhookId")) or stage.id
    name = re.sub(r"[^\w.-]+", "-", path).strip("-.") or stage.id
    if flow.claimed.setdefault(("webhook", name), stage.id) != stage.id:
        name = f"{name}-{stage.id}"  # n8n tells two of one path apart by their methods.
    method = settings.get("httpMethod", "GET")
    settings.ignore("authentication", "responseMode", "multipleMethods")
    secret = flow.conversion.secrets.need("WEBHOOK_TOKEN", "The bearer token that callers of a webhook must send.")
    request = {"body": "${event}", "query": "${request.query}", "headers": "${request.headers}"}
    _register(stage, {"webhook": name, "verify": "token", "secret": f"${{{secret}}}"}, request)
    flow.inputs["body"] = {"default": None, "description": "The body of the request."}
    flow.inputs |= {key: {"type": "object", "default": {}} for key in ("query", "headers")}
    item: dict[str, Any] = {key: f"${{initial_input.{key}}}" for key in ("headers", "query")}
    item |= {"params": {}, "body": "${initial_input.body or {}}"}
    _start(stage, [item], dict.fromkeys(item, "object") | {"body": "any"})
    stage.differs(
        f"Under `tejun serve` it is `POST /hooks/{name}` with a bearer token, where n8n had {to_text(method)} "
        f"`{path}`. The caller gets the run's id at once, not its result."
    )
    if ":" in path:
        stage.to_do("A webhook's path has no parameters here, so `params` is empty. Send them in the query.")


def respond(stage: Stage) -> None:
    settings, flow = stage.settings, stage.flow
    stage.references.first_only = True
    way = settings.choice("respondWith", "firstIncomingItem", "allIncomingItems", "json", "text", "noData")
    if way == "json":
        body = stage.json(settings.get("responseBody", '{"myField": "value"}'), "responseBody")
    elif way == "allIncomingItems":
        body = stage.term("={{ $input.all().map(each => each.json) }}")
    elif way == "firstIncomingItem":
        body = stage.references.bare(stage.references.item(None))._replace(optional=False)
    else:
        body = stage.read("responseBody") if way == "text" else constant(None)
    response = {"status": stage.read("options.responseCode", 200).written(), "body": body.written()}
    if rows := settings.rows("options.responseHeaders.entries"):
        response["headers"] = {row.fixed("name", ""): stage.term(row.get("value", "")).written() for row in rows}
    condition = stage.input.code
    if "response" in flow.claimed:
        condition = f"{stage.input.atom} and {flow.claimed['response']} is null"  # The first reply counts.
    else:
        flow.claimed["response"] = flow.names.claim("response")
    name = flow.claimed["response"]
    flow.top.initial[name], flow.outputs[name] = None, f"${{{name}}}"
    stage.add("set", {name: response}, {}, if_=condition)
    stage.outputs[0] = stage.input
    stage.differs(f"Its reply is the run's output `{name}`, and is not sent to the caller of the webhook.")


def schedule(stage: Stage) -> None:
    settings, kind = stage.settings, stage.node.kind
    if kind == "scheduleTrigger":
        crons = [_interval(stage, row) for row in settings.rows("rule.interval") or [Settings({})]]
    elif kind == "cron":
        crons = [_trigger_time(stage, row) for row in settings.rows("triggerTimes.item")]
    else:
        unit = settings.choice("unit", "seconds", "minutes", "hours")
        crons = [_every(stage, unit, settings.fixed("interval", 1), 0)]
    zone = {"timezone": escape(stage.flow.timezone)} if stage.flow.timezone else {}
    for cron in dict.fromkeys(crons):
        _register(stage, {"cron": cron, **zone, "overlap": "allow"}, {})
    if not zone:
        stage.to_do("The export names no time zone, so the schedule is in UTC. Add the `timezone` of your n8n.")
    _start(stage, [{"timestamp": "${run.started_at}"}], {"timestamp": "any"})
    stage.differs("The schedule runs under `tejun serve`. Its item has only `timestamp`.")


def _every(stage: Stage, unit: str, count: Any, minute: Any) -> str:
    if unit == "seconds":
        stage.differs("A schedule fires at most once a minute.")
        unit, count = "minutes", max(1, count // 60)
    if unit == "minutes" and count >= 60:
        unit, count = "hours", count // 60 if stage.node.kind == "interval" else 1
    if count < 1 or (unit == "hours" and count > 24):
        raise Unsupported(f"cron cannot say every {count} {unit}")
    if unit == "hours" and 24 % count:
        stage.differs("Its interval is counted afresh from each midnight.")
    step = "*" if count == 1 else "0" if (unit, count) == ("hours", 24) else f"*/{int(count)}"
    return f"{step} * * * *" if unit == "minutes" else f"{minute} {step} * * *"


def _expression(stage: Stage, text: str) -> str:
    fields = text.replace("?", "*").split()
    if len(fields) == 6:
        seconds, *fields = fields
        if not seconds.isdecimal():
            stage.differs("A schedule fires at most once a minute.")
    if len(fields) != 5 or not all(re.fullmatch(_FIELD, field) for field in fields):
        raise Unsupported("its cron expression is not valid")
    return " ".join(fields)


def _interval(stage: Stage, row: Settings) -> str:
    unit = row.choice("field", "days", "seconds", "minutes", "hours", "weeks", "months", "cronExpression")
    if unit == "cronExpression":
        return _expression(stage, row.fixed("expression", ""))
    count = row.fixed(f"{unit}Interval", {"seconds": 30, "minutes": 5}.get(unit, 1))
    minute, hour = row.fixed("triggerAtMinute", 0), row.fixed("triggerAtHour", 0)
    if unit in ("seconds", "minutes", "hours"):
        return _every(stage, unit, count, minute)
    step = "*" if count == 1 else f"*/{count}"
    if unit == "weeks":
        if count != 1:
            stage.to_do(f"Cron cannot say every {count} weeks, so this fires every week. Skip the other runs.")
        days = ",".join(map(to_text, row.fixed("triggerAtDay", [0]))) or "*"
        return _expression(stage, f"{minute} {hour} * * {days}")
    if count != 1:
        stage.differs(f"Its interval is counted afresh each {'month' if unit == 'days' else 'year'}.")
    return (
        f"{minute} {hour} {step} * *"
        if unit == "days"
        else f"{minute} {hour} {row.fixed('triggerAtDayOfMonth', 1)} {step} *"
    )


def _trigger_time(stage: Stage, row: Settings) -> str:
    minute, hour = row.fixed("minute", 0), row.fixed("hour", 14)
    crons: dict[str, Callable[[], str]] = {
        "everyDay": lambda: f"{minute} {hour} * * *",
        "everyMinute": lambda: "* * * * *",
        "everyHour": lambda: f"{minute} * * * *",
        "everyWeek": lambda: f"{minute} {hour} * * {row.fixed('weekday', 1)}",
        "everyMonth": lambda: f"{minute} {hour} {row.fixed('dayOfMonth', 1)} * *",
        "everyX": lambda: _every(stage, row.choice("unit", "hours", "minutes"), row.fixed("value", 2), 0),
        "custom": lambda: _expression(stage, row.fixed("cronExpression", "* * * * * *")),
    }
    return crons[row.choice("mode", *crons)]()
