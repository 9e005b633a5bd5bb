"""Retries and error strategies, which any node may have."""

from tejun.importers.escaping import escape
from tejun.importers.retries import REPEATS, needs_idempotent
from tejun.language.yaml_writer import COMMENT

from .app import Step
from .control_flow import FAILURE, SUCCESS
from .node_writer import ERROR_OUTPUTS, NodeWriter
from .settings import constant

_USUAL_MAX_DELAY = 300


def add_retries(writer: NodeWriter) -> None:
    config = writer.data.map("retry_config")
    retries, seconds = int(config.number("max_retries")), max(config.number("retry_interval"), 0) / 1000
    for step in writer.draft.steps:
        if step["id"] == writer.draft.id and "module" in step and config.flag("retry_enabled") and retries > 0:
            step |= {"retries": retries, "retry_delay_seconds": int(seconds) if seconds % 1 == 0 else seconds}
            step |= {"retry_backoff": 1} | ({"retry_max_delay_seconds": seconds} if seconds > _USUAL_MAX_DELAY else {})
            if needs_idempotent(step["module"], step.get("inputs", {})):
                step["idempotent"] = True
                writer.differs(REPEATS)


def add_strategy(writer: NodeWriter) -> None:
    """The node's steps go on after a failure, and a `set` step then supplies what Dify would."""
    draft, strategy = writer.draft, writer.node.strategy
    if not (strategy and draft.steps):
        return
    draft.on_error = handler = writer.loose_step("set", {}, "fallback")
    if strategy == FAILURE:
        draft.outcome = writer.loose_step("set", {}, "outcome")
        if writer.node in writer.app.flow.remembered:
            variable = writer.decision(draft.outcome, "", "worked")
            draft.later_tests = {SUCCESS: variable, FAILURE: f"{variable} == false"}
    else:
        defaults = {each.text("key"): each for each in writer.data.maps("default_value")}
        draft.defaults = {
            name: escape(constant(each.raw("value"), each.text("type"))) for name, each in defaults.items()
        }
    for name, value in ERROR_OUTPUTS.items():
        writer.computed(handler, value, name, "string")
    writer.differs("`error_message` and `error_type` are in tejun's words, and a failed step has no other outputs.")


def recovering(writer: NodeWriter, steps: list[Step]) -> list[Step]:
    """The node's final steps with their handler. It is called once every variable is known."""
    draft, handler = writer.draft, writer.draft.on_error
    if not (handler and steps):
        if writer.node.strategy == FAILURE:  # With no steps, nothing can fail.
            draft.tests |= {SUCCESS: "true", FAILURE: "false"}
        return steps
    is_alone = len(steps) == 1 and "on_failure" not in steps[0]
    attempt = steps[0] if is_alone else {"id": writer.new_id("try"), "steps": steps}
    attempt["on_failure"] = "continue"
    worked, failed = (f'steps.{attempt["id"]}.status == "{status}"' for status in ("succeeded", "failed"))
    steps = [attempt]
    if not draft.report.supported:
        check = writer.loose_step("fail", {"message": "${last_error_message}"}, "unwritten")
        note = "Remove this step once the task is written."
        steps.append({COMMENT: note, "if": f'{failed} and "is a placeholder" in last_error_message', **check})
    if draft.outcome is None:
        used = {name: each.variable for name, each in draft.outputs.items() if each.variable}
        defaults = {variable: draft.defaults.get(name) for name, variable in used.items() if name not in ERROR_OUTPUTS}
        handler["inputs"] = defaults | handler["inputs"]
    elif draft.outcome["inputs"]:
        steps.append(draft.outcome | {"inputs": dict.fromkeys(draft.outcome["inputs"], f"${{{worked}}}")})
    draft.tests |= {SUCCESS: worked, FAILURE: failed}
    draft.is_chain = draft.is_chain or writer.app.flow.handles[draft.node] == [SUCCESS, FAILURE]
    return [*steps, {"if": failed, **handler}] if handler["inputs"] else steps
