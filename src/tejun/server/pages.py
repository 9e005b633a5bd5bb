"""The pages. Each is plain HTML; `static/app.js` fetches it again to keep it live."""

from datetime import UTC, datetime
from typing import Any

from flask import Blueprint, render_template, request, url_for

from tejun.diagram import draw_workflow
from tejun.engine.result import RunResult
from tejun.language import Workflow, WorkflowError, to_json
from tejun.storage.store import RUN_STATUSES

from . import mermaid
from .lookups import latest_new_files, listed_runs, page_size, service, workflow_named

pages = Blueprint("pages", __name__)

MAX_CHARACTERS = 20_000
MAX_ONE_LINE = 48
MAX_ATTEMPTS = 50
MAX_LOG_LINES = 500
MAX_STEPS = 500


@pages.get("/")
def workflows() -> str:
    store, entries = service().store, service().folder.entries.values()
    latest = {entry.name: store.runs(1, file=entry.workflow) for entry in entries}
    waiting = [(run, store.result(run.id).waiting) for run in store.runs(5, status="waiting")]
    new = {"new_files": latest_new_files(), "new_count": len(service().folder.new)}
    return _render("workflows.html", entries=entries, latest=latest, waiting=waiting, **new)


@pages.get("/workflows/<path:name>")
def workflow(name: str) -> str:
    entry = workflow_named(name)
    definition = entry.runner and entry.runner.definition
    diagram = definition and draw_workflow(definition)
    runs = service().store.runs(10, file=entry.workflow)
    return _render("workflow.html", entry=entry, definition=definition, diagram=diagram, runs=runs)


@pages.get("/runs")
def runs() -> str:
    found = listed_runs()
    older = found[-1].id if len(found) == page_size() else None
    return _render("runs.html", runs=found, older=older, statuses=RUN_STATUSES, names=service().folder.entries)


@pages.get("/runs/<run_id>")
def run(run_id: str) -> str:
    store = service().store
    info = store.info(run_id)
    result = store.result(info.id)
    try:
        definition = store.workflow(info.id)
    except WorkflowError:  # Stored by a version whose language differs; the records are still worth showing.
        definition = None
    step = request.args.get("step") or (result.error and result.error.step)
    return _render(
        "run.html",
        run=info._replace(status=result.status),
        result=result,
        visits=result.steps[-MAX_STEPS:],
        entry=service().folder.entry_of(info),
        versions=store.versions(info.id),
        obstacle=service().pool.obstacle(info.id),
        diagram=definition and draw_workflow(definition, result),
        step=step and _step(result, definition, step),
    )


def _step(result: RunResult, definition: Workflow | None, name: str) -> dict[str, Any]:
    store = service().store
    visits = [visit for visit in result.all_steps if visit.id == name]
    attempts, logs = store.attempts(result.run_id, name, limit=MAX_ATTEMPTS + 1), store.logs(result.run_id, name)
    return {
        "name": name,
        "definition": definition and definition.find_step(name),
        "visits": visits,
        "usages": [visit.usage for visit in visits if visit.usage],
        "attempts": attempts[:MAX_ATTEMPTS],
        "has_more_attempts": len(attempts) > MAX_ATTEMPTS,
        "logs": logs[-MAX_LOG_LINES:],
        "earlier_logs": max(len(logs) - MAX_LOG_LINES, 0),
    }


def _render(template: str, **values: Any) -> str:
    queued = service().pool.queued()
    html = render_template(template, queued=queued, trigger_statuses=service().triggers.statuses, **values)
    return html.encode(errors="replace").decode()  # JSON can bring an unpaired surrogate.


@pages.app_template_global()
def mermaid_script() -> tuple[str, str]:
    copy = mermaid.find_copy(service().store.directory)
    return url_for("mermaid_script") if copy.path else mermaid.CDN_URL, copy.integrity


@pages.app_template_filter()
def shown(value: Any) -> str:
    """Like `whole`, but a long value is cut."""
    text = whole(value)
    left_out = len(text) - MAX_CHARACTERS
    return f"{text[:MAX_CHARACTERS]}\n… and {left_out:,} more characters" if left_out > 0 else text


@pages.app_template_filter()
def whole(value: Any) -> str:
    """A value for reading: text as it is, bytes by their size, the rest as JSON."""
    value = _without_bytes(value)
    text = value if isinstance(value, str) and value else to_json(value)
    if isinstance(value, dict | list) and len(text) > MAX_ONE_LINE:
        text = to_json(value, indent=2)
    return text


def _without_bytes(value: Any) -> Any:
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, dict):
        return {key: _without_bytes(each) for key, each in value.items()}
    return [_without_bytes(each) for each in value] if isinstance(value, list) else value


@pages.app_template_filter()
def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    unit, size = next(each for each in (("h", 3600), ("min", 60), ("s", 1)) if seconds >= each[1])
    return f"{seconds / size:.1f} {unit}"


@pages.app_template_filter()
def utc(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC)


pages.add_app_template_filter(to_json)
