"""Tasks and workflow files as tools, which run as a part of the attempt that calls them.

A call shares that attempt's cancellation, secrets, budget and log, and is not journaled by itself. It has a
path of its own, made from its arguments, so its `idempotency_key` differs from that of other calls and is
the same when a retry makes the call again.
"""

import inspect
import os
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from hashlib import sha256
from typing import Any

from tejun.engine.events import Event
from tejun.engine.plan import Plan
from tejun.language import (
    SUFFIXES,
    Workflow,
    WorkflowError,
    accept_inputs,
    inputs_schema,
    load_workflow,
    suggest,
    to_json,
)
from tejun.tasks.catalog import Catalog
from tejun.tasks.context import Context, Tool
from tejun.tasks.definition import Task
from tejun.tasks.errors import InputError, PermanentError, TaskCancelled
from tejun.tasks.registry import ServiceRegistry, Target

from .facts import new_facts
from .local import Attempt
from .run import Run
from .shared.workers import Workers

MAX_DEPTH = 3
"""How deep tools may call tools. Each level multiplies the model calls that one step can make."""

_CALL_MARK = "#"
_NOT_FOR_MODELS = {"base_url", "api_key", "token", "tools", "images"}
"""Inputs of built-in tasks by which a model could send a key or a file elsewhere, or gain more tools."""

Values = dict[str, Any]


class ToolFailed(Exception):
    """A workflow that was called as a tool failed."""


def find_tool(name: str, ctx: Context, catalog: Catalog, workflow: Workflow) -> Tool:
    """The task or workflow file that a step of `workflow` knows as `name`."""
    if ctx.services.path.count(_CALL_MARK) >= MAX_DEPTH:
        raise PermanentError(f"tools that call tools are nested deeper than the depth limit of {MAX_DEPTH}")
    if name.lower().endswith(SUFFIXES):
        return _workflow_tool(name, ctx, _Inherited(catalog, workflow), os.path.dirname(workflow.path))
    if not (task := catalog.find(name, workflow)):
        hint = suggest(name, catalog.names()) or "a tool is a task's name or a workflow file"
        raise PermanentError(f'no task is named "{name}", so it cannot be a tool; {hint}')
    if name == "approval":
        raise _cannot_wait(name)
    schema = _task_schema(task)
    return Tool(name, task.description, schema, _caller(name, ctx, partial(_call_task, task, schema)))


def _caller(name: str, ctx: Context, call: Callable[[Values, Context], Values]) -> Callable[[Values], Values]:
    """Gives each call a context of its own."""
    made: Counter[str] = Counter()

    def call_in_context(arguments: Values) -> Values:
        digest = sha256(ascii([name, to_json(sorted(arguments.items()))]).encode()).hexdigest()[:16]
        made[digest] += 1
        path = f"{ctx.services.path}/{_CALL_MARK}{digest}.{made[digest]}"
        inner = Context(ctx.run_id, ctx.step_id, ctx.attempt, ctx.services._replace(path=path))
        forget = ctx.on_cancel(inner.cancel)
        try:
            return call(arguments, inner)
        except KeyboardInterrupt:
            inner.cancel()
            raise
        finally:
            forget()

    return call_in_context


def _task_schema(task: Task) -> Values:
    schema = task.inputs_schema()
    if task.target.__module__.startswith(("tejun.builtin.", "tejun.connectors.")):
        schema["properties"] = {k: v for k, v in schema["properties"].items() if k not in _NOT_FOR_MODELS}
    if task.is_class and task.inputs:  # As a step it takes anything, but a model is held to what it declares.
        schema["additionalProperties"] = False
    return schema


def _call_task(task: Task, schema: Values, arguments: Values, ctx: Context) -> Values:
    known = schema.get("properties", {})
    unknown = [name for name in arguments if name not in known]
    if unknown and schema.get("additionalProperties") is False:
        hint = suggest(unknown[0], known, "inputs") or "it takes none"
        raise InputError(f'{task.name} has no input "{unknown[0]}"; {hint}')
    try:
        returned = task.call(arguments, {}, ctx)
        return task.outputs_of(_awaited(returned, ctx) if inspect.isawaitable(returned) else returned)
    except SystemExit as error:
        raise ToolFailed(f"the task called sys.exit({error.code!r})") from None


def _awaited(awaitable: Awaitable[Any], ctx: Context) -> Any:
    """Await on another thread's loop, since the host may have one running on this thread."""
    ended, outcome, workers = threading.Event(), [], Workers()

    def done(value: Any, error: BaseException | None) -> None:
        outcome.append((value, error))
        ended.set()

    try:
        ctx.on_cancel(ended.set)
        workers.await_(awaitable, ctx, done)
        ended.wait()
    finally:
        workers.close()
    if ctx.cancelled:
        raise TaskCancelled
    [(value, error)] = outcome
    if error:
        raise error
    return value


class _Inherited(ServiceRegistry):
    """Offers a tool's workflow the tasks that its caller can see."""

    def __init__(self, catalog: Catalog, caller: Workflow) -> None:
        super().__init__()
        self._catalog = catalog
        self._caller = caller

    def find_module(self, name: str) -> Target | None:
        task = self._catalog.find(name, self._caller)
        return task.target if task else None

    def list_modules(self) -> list[str]:
        return self._catalog.names()


def _workflow_tool(file: str, ctx: Context, registry: ServiceRegistry, folder: str) -> Tool:
    try:
        workflow = load_workflow(os.path.join(folder, file))
        catalog = Catalog(workflow, registry)
        if problems := catalog.missing(workflow):
            raise WorkflowError(problems)
    except WorkflowError as error:
        raise PermanentError(f'the tool "{file}" cannot be loaded: {error}') from None
    if any(step.module == "approval" for each in workflow.files.values() for step in each.all_steps.values()):
        raise _cannot_wait(file)
    for secret in workflow.names_read("secrets"):
        ctx.secret(secret)
    name = os.path.splitext(os.path.basename(file))[0]
    call = _caller(file, ctx, partial(_call_workflow, name, workflow, catalog))
    return Tool(name, workflow.description or workflow.name, inputs_schema(workflow), call)


def _call_workflow(name: str, workflow: Workflow, catalog: Catalog, arguments: Values, ctx: Context) -> Values:
    around = ctx.services
    try:
        inputs = accept_inputs(workflow, arguments)
    except WorkflowError as error:
        raise InputError("; ".join(each.message for each in error.diagnostics)) from None

    def within_caller(attempt: Attempt) -> Attempt:
        prefix = f"{around.path}/"
        return lambda call: attempt(
            call._replace(
                path=prefix + call.path,
                budgets=(*around.allowance.budgets, *((prefix + at, budget) for at, budget in call.budgets)),
            )
        )

    def pass_on(event: Event) -> None:
        if event.kind == "usage":
            around.report("usage", dict(event.data))
        elif event.kind == "log":
            ctx.log(f"{name}/{event.step}: {event.data['message']}")

    plan = Plan(workflow, inputs, new_facts(workflow)._replace(id=ctx.run_id), around.directory)
    run = Run(plan, catalog, around.secrets, [pass_on], ledger=around.allowance.ledger, wrap=within_caller)
    ctx.on_cancel(run.cancel)
    result = run.execute()
    if ctx.cancelled:
        raise TaskCancelled
    if result.status != "succeeded":
        raise ToolFailed(str(result.error or result.status))
    return result.outputs


def _cannot_wait(name: str) -> PermanentError:
    return PermanentError(
        f'the tool "{name}" asks for an approval, and a run cannot wait in the middle of a step; '
        "have the model propose, and approve and act in the steps after it"
    )
