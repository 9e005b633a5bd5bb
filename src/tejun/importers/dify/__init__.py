"""Converts a Dify app.

`graph` reads the nodes and `control_flow` works out when each runs. A converter for each type drafts its steps
through a `NodeWriter`, and `layout` puts the drafts in order.
"""

from collections.abc import Callable
from typing import Any

from tejun.importers.conversion import Conversion, ExportError, NodeReport
from tejun.language.yaml_writer import COMMENT

from . import basic, containers, models, programs, requests
from .app import App, Draft
from .errors import add_retries, add_strategy
from .graph import DifyNode
from .layout import StepLayout
from .node_writer import NodeWriter, UnsupportedError
from .placeholders import placeholder
from .settings import Settings

CONVERTERS: dict[str, Callable[[NodeWriter], None]] = {
    "start": basic.start,
    "end": basic.end,
    "answer": basic.answer,
    "if-else": basic.if_else,
    "variable-aggregator": basic.aggregator,
    "assigner": basic.assigner,
    "list-operator": basic.list_operator,
    "code": programs.code,
    "template-transform": programs.template,
    "llm": models.llm,
    "question-classifier": models.classifier,
    "parameter-extractor": models.extractor,
    "http-request": requests.http_request,
    "loop-end": containers.loop_end,
}
_CONTAINERS = {"iteration": containers.iteration, "loop": containers.loop}
_FEATURES = {
    "sensitive_word_avoidance": "Content moderation",
    "speech_to_text": "Speech input",
    "text_to_speech": "Reading aloud",
    "suggested_questions_after_answer": "Suggesting follow-up questions",
}


def convert(document: dict[str, Any]) -> Conversion:
    export = Settings(document, "the export")
    about = export.map("app")
    if not export.map("workflow").map("graph").elements("nodes"):
        mode = f' of the mode "{about.text("mode")}"' if about.text("mode") else ""
        hint = "only Workflow and Chatflow apps have one; a chatbot, agent or text generator is a single prompt"
        raise ExportError(f"this Dify app{mode} has no graph of nodes", hint)
    app = App(export)
    ids = {node: app.ids.claim(node.title, node.type) for node in _in_order(app.root)}
    _convert_inside(app, app.root, ids)
    workflow = app.conversion.workflow
    steps = StepLayout(app).workflow_steps()
    _add_chat(app)
    parts = {
        "workflow_name": about.text("name").strip(),
        "description": about.text("description").strip(),
        "inputs": app.inputs,
        "variables": app.variables,
        "steps": steps,
        "outputs": app.outputs,
    }
    workflow |= {key: part for key, part in parts.items() if part}
    if sum(node.is_entry for node in app.root.children) > 1:
        app.conversion.to_do.append("In Dify a run begins at one of the triggers, and here at all. Give each an `if`.")
    app.conversion.nodes = [draft.report for draft in app.drafts.values()]
    app.conversion.differences += [
        f"{name} belongs to Dify's chat window, and is not carried over."
        for key, name in _FEATURES.items()
        if app.features.map(key).flag("enabled")
    ]
    return app.conversion


def _in_order(container: DifyNode) -> list[DifyNode]:
    return [each for node in container.children for each in (node, *_in_order(node))]


def _convert_inside(app: App, container: DifyNode, ids: dict[DifyNode, str]) -> None:
    for node in container.children:
        writer = _new_draft(app, node, ids[node])
        try:
            if node.type in _CONTAINERS:
                _CONTAINERS[node.type](writer, lambda: _convert_inside(app, node, ids))  # noqa: B023
            else:
                CONVERTERS.get(node.type, placeholder)(writer)
        except UnsupportedError as error:
            if node.type in _CONTAINERS:
                raise ExportError(f'in the node "{node.title}", {error}') from None
            writer = _new_draft(app, node, ids[node])
            placeholder(writer, str(error))
        add_retries(writer)
        add_strategy(writer)
        if not app.flow.places[node].is_reachable:
            writer.differs("Nothing leads to it from the start, so it is kept under `if: false` and never runs.")


def _new_draft(app: App, node: DifyNode, id: str) -> NodeWriter:
    app.drafts[node] = Draft(node, id, NodeReport(node.title, node.type))
    return NodeWriter(app, app.drafts[node])


def _add_chat(app: App) -> None:
    """A run is one turn of a chat. All that Dify keeps between turns comes out, to be given to the next."""
    if not app.count("answer"):
        return
    app.outputs = {"answer": "${answer}", **app.outputs}
    if history := app.shared.get(("sys", "history")):
        turn = f'{{"role": "user", "content": {app.system("query").code}}}, {{"role": "assistant", "content": answer}}'
        app.outputs[history.code.removeprefix("initial_input.")] = f"${{[*{history.code}, {turn}]}}"
    kept = [f"`{name}`" for name in app.outputs if name in app.inputs]
    carry = f" To go on with a conversation, give {', '.join(kept)} from its outputs to the next run." if kept else ""
    app.conversion.differences.append(f"A run is one turn of the chat, and its answer is not streamed.{carry}")
    if opening := app.features.text("opening_statement").strip():
        notes = [app.conversion.workflow.get(COMMENT), f"In Dify the chat opened with:\n{opening}"]
        app.conversion.workflow[COMMENT] = "\n\n".join(filter(None, notes))
