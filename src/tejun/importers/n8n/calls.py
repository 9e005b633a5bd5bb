"""The nodes that run code, or another workflow."""

from typing import Any

from tejun.importers.text import COMMENT, escape
from tejun.language import to_text

from .export import Unsupported
from .flow import Step
from .scripts import script_inputs
from .stage import Stage


def code(stage: Stage) -> None:
    settings, kind = stage.settings, stage.node.kind
    if kind == "code":
        settings.choice("language", "javaScript")
        for_each = settings.choice("mode", "runOnceForAllItems", "runOnceForEachItem") == "runOnceForEachItem"
    else:
        for_each = kind == "functionItem"
    source = to_text(settings.get("jsCode" if kind == "code" else "functionCode"))
    if not source.strip():
        raise Unsupported("the export leaves its code out")
    wrapper = "forEachJson" if kind == "functionItem" else "forEachItem" if for_each else "forAllItems"
    on_error, outputs = stage.node.on_error, {"items": stage.id}
    if on_error == "output":
        outputs["failed"] = stage.name("failed")
        stage.gives_some(outputs["failed"], 1)
        stage.outputs[1] = stage.outputs[1]._replace(fields=None)
    given = [f'onError: "{on_error}"'] * bool(on_error) + ["mustPair: true"] * (stage.carries and not for_each)
    options = f", {{ {', '.join(given)} }}" if given else ""
    stage.add("javascript", script_inputs(stage, wrapper, source, options), outputs)
    stage.handles_errors = True
    stage.gives(single=for_each and stage.input.single)


def execute_workflow(stage: Stage) -> None:
    settings = stage.settings
    settings.choice("source", "database")
    settings.ignore("workflowInputs")
    if not settings.fixed("options.waitForSubWorkflow", True):
        raise Unsupported("it does not wait for the workflow that it starts")
    for_each = settings.choice("mode", "once", "each") == "each"
    file = _sub_workflow(stage)
    mapped = settings.fixed("workflowInputs.value", {})
    item = stage.term(mapped) if mapped else stage.references.bare(stage.references.item(None))
    step: Step = {"id": stage.id}
    if for_each:
        results = stage.name("results")
        step |= {"foreach": stage.input.written, "workflow": file, "inputs": {"items": [item.written()]}}
    else:
        results, items = stage.id, stage.input.written if item.code == "item" else stage.for_each(item)
        step |= {"if": stage.guarded(stage.id), "workflow": file, "inputs": {"items": items}}
    stage.steps.append(step := step | {"outputs": {"items": results}})
    if for_each:
        stage.collect(step, results=f"${{{results}}}")
    else:
        _after_call(stage, step)
    if stage.node.raw.get("retryOnFail"):
        stage.to_do("Only a task can be retried. Give `retries` to the steps of the workflow that it calls.")


def _after_call(stage: Stage, step: Step) -> None:
    stage.gives()
    if on_error := stage.node.on_error:
        step["on_failure"], stage.handles_errors = "continue", True
        variable = stage.id if on_error == "continue" else stage.name("failed")
        stage.flow.block.initial[variable] = []
        failure = {"id": stage.name("error"), "if": f'steps.{stage.id}.status == "failed"', "module": "set"}
        stage.steps.append(failure | {"inputs": {variable: [{"error": "${last_error_message}"}]}})
        if on_error == "output":
            stage.outputs[1] = stage.outputs[0]._replace(code=variable, row=object())
    stage.inherit(stage.id)


def _sub_workflow(stage: Stage) -> str:
    """The path of the workflow, where a stub stands until its own export is imported."""
    flow, key = stage.flow, stage.settings.fixed("workflowId", "")
    picked = stage.node.parameters.get("workflowId")
    title = to_text(picked.get("cachedResultName")) if isinstance(picked, dict) else ""
    if ("workflow", key) not in flow.claimed:
        flow.claimed["workflow", key] = flow.names.claim(f"{title or stage.id} workflow")
    folder = flow.claimed["workflow", key]
    advice = f"Export the n8n workflow {title or key} too, and run `tejun import FILE -o {folder} --force` here."
    stub: dict[Any, Any] = {
        COMMENT: "This stands in for a workflow that the export only names.",
        "inputs": {"items": "array"},
        "steps": [{"id": "missing", "module": "fail", "inputs": {"message": escape(advice)}}],
        "outputs": {"items": []},
    }
    flow.conversion.stubs.setdefault(f"{folder}/workflow.yaml", stub)
    stage.to_do(advice)
    return f"{folder}/workflow.yaml"
