"""Converts one node: its own kind's steps, and around them what any node can be set to do."""

from collections.abc import Callable

from tejun.importers.text import COMMENT
from tejun.language import to_text

from . import calls, fields, lists, merging, models, requests, triggers
from .export import Node, Unsupported
from .flow import Flow, assigning, joined
from .placeholders import placeholder
from .references import FROM
from .stage import Stage

CONVERTERS: dict[str, Callable[[Stage], None]] = {
    **dict.fromkeys(triggers.MANUAL, triggers.manual),
    **dict.fromkeys(("scheduleTrigger", "cron", "interval"), triggers.schedule),
    **dict.fromkeys(("lc.chatTrigger", "lc.manualChatTrigger"), triggers.chat),
    triggers.CALLED: triggers.called,
    "webhook": triggers.webhook,
    "respondToWebhook": triggers.respond,
    "set": fields.set_fields,
    "if": lists.branch,
    "switch": lists.switch,
    "filter": lists.filter_items,
    "merge": merging.merge,
    "splitOut": lists.split_out,
    "aggregate": lists.aggregate,
    "splitInBatches": lists.first_batch,
    "limit": lists.limit,
    "sort": lists.sort,
    "itemLists": lists.item_lists,
    "wait": lists.wait,
    "noOp": lists.pass_on,
    "stopAndError": lists.stop,
    "httpRequest": requests.http_request,
    **dict.fromkeys(("code", "function", "functionItem"), calls.code),
    "executeWorkflow": calls.execute_workflow,
    "lc.chainLlm": models.chain,
    "lc.agent": models.agent,
}


def convert_node(flow: Flow, node: Node) -> None:
    stage, reason = Stage(flow, node), ""
    if node.disabled:
        stage.input = stage.inputs[0]
        lists.pass_on(stage)
        stage.report.became = "which passes its items on, as the node was disabled"
        return finish(stage)
    if converter := CONVERTERS.get(node.kind):
        try:
            converter(stage)
            report_unread(stage)
        except Unsupported as error:
            stage, reason = Stage(flow, node), str(error)
    if reason or not converter:
        placeholder(stage, reason, triggers.start_condition(stage) if triggers.is_trigger(node) else "")
    _keep_going(stage)
    _explain(stage)
    return finish(stage)


def report_unread(stage: Stage) -> None:
    for name, settings in {stage.node.name: stage.settings, **stage.parts}.items():
        if unread := ", ".join(f"`{path}`" for path in settings.unread()):
            owner = "" if name == stage.node.name else f" of {name}"
            stage.to_do(f"These settings{owner} were not carried over: {unread}. See whether they matter.")


def _keep_going(stage: Stage) -> None:
    """With `alwaysOutputData`, a node that ran and has no items gives one empty item."""
    first = stage.outputs.get(0)
    if stage.node.raw.get("alwaysOutputData") is not True or not first or first.row is stage.input.row:
        return
    item = {FROM: f"${{default({stage.input.atom}[0].{FROM}, {{}})}}"} if stage.carries else {}
    variable = first.code.partition(" ")[0]
    step = assigning(stage.name("never empty"), {variable: [item]})
    stage.steps.append({"id": step["id"], "if": f"{stage.input.atom} and not {first.atom}", **step})
    stage.outputs[0] = first._replace(fields=None, marked=first.marked or stage.carries)


def _explain(stage: Stage) -> None:
    node = stage.node
    if node.on_error and not stage.handles_errors:
        stage.differs("An error here fails the run, where n8n went on.")
    if not node.incoming and stage.flow.starts and not triggers.is_trigger(node):
        stage.differs("Nothing leads to it, so it gets no items, as in n8n.")
    feeds = [link.input for link in node.incoming if link not in stage.flow.rerouted]
    if len(feeds) > len(set(feeds)):
        stage.differs(
            "If several of its links bring items, they go on as one list. "
            "n8n runs this node, and those after it, once for each link."
        )


def finish(stage: Stage) -> None:
    """Put the node's steps in their list, and its items where later nodes look for them."""
    flow, node = stage.flow, stage.node
    steps = [*stage.script_step(), *stage.steps]
    steps[0][COMMENT] = "\n\n".join(filter(None, [flow.notes.get(node.name), to_text(node.raw.get("notes")).strip()]))
    if not steps[0][COMMENT]:
        del steps[0][COMMENT]
    flow.block.steps += steps
    flow.reports[node.name] = stage.report
    flow.block_of[node.name] = flow.block
    flow.made[node.name] = stage.outputs
    for output in list(stage.outputs):
        remember(stage, output)
    if variable := flow.awaited.get(node.name):
        latest = joined(stage.outputs.values())
        flow.block.steps.append(assigning(stage.name("latest"), {variable: f"${{{latest.code} or {variable}}}"}))


def remember(stage: Stage, output: int) -> None:
    """Mark a node's items, if a later node asks which of them its own come from."""
    flow, stream = stage.flow, stage.outputs[output]
    if stage.node.name not in flow.traced or not any(link.output == output for link in stage.node.outgoing):
        return
    id = flow.names.claim(f"remember {stage.id}")
    is_own = any(stream.code in step.get("outputs", {}).values() for step in stage.steps)
    variable = stream.code if is_own else stage.name("remembered")
    inputs = {"items": stream.written, "name": stage.id}
    flow.block.steps.append({"id": id, "module": "items.remember", "inputs": inputs, "outputs": {"items": variable}})
    stage.outputs[output] = stream._replace(code=variable, marked=True)
