"""The meaning of a workflow, one coroutine per construct.

This module does no I/O and reads no clock. Given the same outcomes for its calls, it makes the same calls
under the same paths: that is what lets a journal, a test or Temporal replay a run. Retries, jumps and
scopes exist here and nowhere else.
"""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

from ..language import (
    Edge,
    ExpressionError,
    Step,
    StepList,
    Workflow,
    WorkflowError,
    accept_inputs,
    describe,
    suggest,
)
from .events import Event, EventKind
from .failure import Cancelled, Failed, Failure, Waiting, combined
from .frame import Frame
from .retries import given_up, retry_delay
from .runtime import Call, Expired, RunFacts, Runtime, T, Work
from .scope import Scope, StepState

MAX_DEPTH = 64
"""How many lists may be open at once, those of sub-workflows included."""

Outputs = dict[str, Any]


class Ending(NamedTuple):
    status: str
    scope: Scope
    outputs: Outputs
    failure: Failure | None = None


class Interpreter:
    def __init__(self, runtime: Runtime, facts: RunFacts) -> None:
        self.runtime = runtime
        self.facts = facts

    async def run(self, workflow: Workflow, inputs: dict[str, Any]) -> Ending:
        frame = Frame(self.facts, workflow, inputs, Scope(), {})
        try:
            return Ending("succeeded", frame.scope, await self._workflow(frame))
        except Failed as failed:
            frame.scope.error = frame.scope.error or failed.failure
            return Ending("failed", frame.scope, {}, failed.failure)
        except Cancelled:
            return Ending("cancelled", frame.scope, {})
        except Waiting:
            return Ending("waiting", frame.scope, {})

    async def _workflow(self, frame: Frame) -> Outputs:
        workflow = frame.workflow
        if workflow.budget:
            frame = frame._replace(budgets=(*frame.budgets, (frame.path_prefix, workflow.budget)))
        try:
            for name, value in workflow.variables.items():
                frame.scope.variables[name] = frame.value(value)
            steps = self._sequence(workflow.steps, frame)
            await self._within(workflow.timeout_seconds, frame.path_prefix, steps)
        except Failed as failed:
            if not failed.failure.step:
                frame.scope.error = failed.failure = failed.failure.at(
                    workflow.node.find("timeout_seconds").at
                )
            with suppress(Failed):
                handling = (*frame.inherited_failures, *failed.failure.causes[:1])
                await self._finally(frame._replace(inherited_failures=handling), "failed")
            raise
        except Cancelled:
            with suppress(Failed):
                await self._finally(frame, "cancelled")
            raise
        await self._finally(frame, "succeeded")
        return dict(frame._replace(status="succeeded").value(workflow.outputs))

    async def _finally(self, frame: Frame, status: str) -> None:
        if steps := frame.workflow.cleanup:
            frame = frame._replace(status=status, cleanup=frame.cleanup or status)
            await self.runtime.shield(self._sequence(steps, frame))

    async def _within(self, seconds: float | None, path: str, work: Work[T]) -> T:
        if seconds is None:
            return await work
        try:
            return await self.runtime.bound(seconds, path + "@timeout", work)
        except Expired:
            failure = Failure(f"timed out after {seconds:g} s", "TimeoutError", causes=(path + "@timeout",))
            raise Failed(failure) from None

    async def _sequence(self, steps: StepList, frame: Frame) -> None:
        """Follow a list's edges from its first step. It has failed if any failure is left unrecovered."""
        if frame.depth >= MAX_DEPTH:
            message = f"blocks and sub-workflows are nested deeper than the depth limit of {MAX_DEPTH}"
            raise Failed(Failure(message, "LimitError", fatal=True))
        unrecovered: dict[str, Failure] = {}
        handled: list[tuple[str, Failure]] = []
        visits: Counter[str] = Counter()
        frame = frame._replace(unrecovered=(*frame.unrecovered, unrecovered), depth=frame.depth + 1)
        target = next(iter(steps.steps), None)
        while target is not None:
            step = steps.steps[target]
            visits[target] += 1
            if visits[target] > step.max_visits:
                raise _too_many_visits(
                    step, frame, [failure for name, failure in handled if visits[name] > 1]
                )
            try:
                if await self._step(step, frame):
                    _recover(step, frame)
                edges = steps.success[target]
            except Failed as failed:
                if failed.failure.fatal:
                    raise
                handled.append((target, failed.failure))
                if not _is_harmless_detour(step, steps, frame):
                    unrecovered.setdefault(target, failed.failure)
                edges = steps.failure[target] or (Edge("failure", None),)
            edge = _choose(edges, step, frame)
            self._emit(
                "edge_taken", frame.name_prefix + target, data={"kind": edge.kind, "target": edge.target}
            )
            target = edge.target
        for failure in unrecovered.values():
            raise Failed(failure)

    async def _step(self, step: Step, frame: Frame) -> bool:
        """Visit a step once, or once for each round of its `while`. False if it was skipped."""
        for index in count():
            inner = frame.nested(index=index) if step.repeat_while else frame
            try:
                guard = step.condition if index == 0 and step.kind != "then" else None
                due = inner.holds(guard) and inner.holds(step.repeat_while)
                if due and index == step.max_visits:
                    raise _too_many_visits(step, frame, [])
            except Failed:
                with self._visit(step, frame):
                    raise
            if not due:
                break
            with self._visit(step, frame) as path:
                try:
                    outputs = await (self._once if step.foreach is None else self._foreach)(step, inner, path)
                finally:
                    if inner is not frame:
                        frame.scope.absorb(inner.scope)
                frame.scope.variables.update({step.outputs[key]: outputs[key] for key in step.outputs})
                frame.scope.steps[step.id] = frame.scope.state_of(step.id)._replace(outputs=outputs)
            if not step.repeat_while:
                return True
        if index == 0:
            with self._visit(step, frame, "skipped"):
                pass
        return index > 0

    @contextmanager
    def _visit(self, step: Step, frame: Frame, status: str = "succeeded") -> Iterator[str]:
        """Give a visit its path, and keep its state and its watchers up to date however it ends."""
        scope, name, failure = frame.scope, frame.name_prefix + step.id, None
        number = frame.visits[step.id] = frame.visits.get(step.id, 0) + 1
        path = frame.path_prefix + step.id + (f"@{number}" if number > 1 else "")
        scope.steps[step.id] = StepState("running", scope.state_of(step.id).outputs)
        self._emit("step_started", name, path, frame.parent)
        try:
            yield path
        except Failed as failed:
            if not failed.failure.step:
                scope.error = failed.failure = _blame(failed.failure, step, frame, path)
            elif step.foreach is not None or step.kind == "workflow":
                scope.error = failed.failure  # Their insides have scopes of their own.
            status, failure = "failed", failed.failure
            raise
        except BaseException as interruption:
            status = "waiting" if isinstance(interruption, Waiting) else "cancelled"
            raise
        finally:
            state = scope.steps[step.id]
            scope.steps[step.id] = StepState(status, state.outputs, state.errors, failure)
            self._emit("step_finished", name, path, frame.parent, status=status, failure=failure)

    async def _once(self, step: Step, frame: Frame, path: str) -> Outputs:
        """Do what the step's kind says, for one visit or one element."""
        if step.kind == "module":
            outputs = await self._task(step, frame, path)
        else:
            block = self._sub_workflow if step.kind == "workflow" else self._block
            outputs = await self._within(
                step.timeout_seconds, path, block(step, frame._replace(parent=path), path)
            )
        for key in step.outputs:
            if key not in outputs:
                hint = suggest(key, outputs, "keys") or "it is empty"
                failure = Failure(f'the result has no "{key}" for `outputs`; {hint}', "OutputError")
                raise Failed(failure.at(step.node.find("outputs", key).key_at))
        return outputs

    async def _task(self, step: Step, frame: Frame, path: str) -> Outputs:
        name, inputs, config = frame.name_prefix + step.id, frame.value(step.inputs), frame.value(step.config)
        call = Call(
            step, frame.workflow, name, path, inputs, config, frame.budgets, frame.handling(), frame.cleanup
        )
        while True:
            attempt, outputs, failure, cached, replayed = await self.runtime.call(call)
            status, how = "failed" if failure else "succeeded", {"cached": cached, "replayed": replayed}
            self._emit("attempt_finished", name, path, "", attempt, status, failure, how)
            if failure is None:
                return outputs or {}
            delay = retry_delay(step, failure, attempt, self.facts.id + path)
            if delay is None:
                raise Failed(given_up(step, failure, path))
            self._emit(
                "retry_scheduled", name, path, attempt=attempt + 1, failure=failure, data={"seconds": delay}
            )
            call = call._replace(attempt=attempt + 1, delay=delay)

    async def _block(self, step: Step, frame: Frame, path: str) -> Outputs:
        """Run `then`, `else`, `steps` or `parallel`. Its outputs are the variables set inside."""
        inner = frame.nested()
        steps = step.body if step.kind != "then" or frame.holds(step.condition) else step.otherwise
        try:
            if steps:
                await (
                    self._parallel(step, steps, inner)
                    if step.kind == "parallel"
                    else self._sequence(steps, inner)
                )
        finally:
            frame.scope.absorb(inner.scope)
        return inner.scope.variables

    async def _sub_workflow(self, step: Step, frame: Frame, path: str) -> Outputs:
        workflow = frame.workflow.files[step.workflow]
        try:
            inputs = frame.value(step.inputs)
            inputs = accept_inputs(workflow, self.runtime.unseal(inputs) if step.has_secrets else inputs)
        except WorkflowError as error:
            raise Failed(
                Failure("; ".join(each.message for each in error.diagnostics), "InputError")
            ) from None
        except ExpressionError as error:
            raise Failed(Failure(str(error), "UnsetError" if error.unset else "ExpressionError")) from None
        inner = frame._replace(
            workflow=workflow,
            inputs=inputs,
            scope=Scope(),
            visits={},
            name_prefix=f"{frame.name_prefix}{step.id}/",
            path_prefix=f"{path}/",
            status="running",
            unrecovered=(),
            inherited_failures=frame.handling(),
        )
        return await self._workflow(inner)

    async def _parallel(self, step: Step, branches: StepList, frame: Frame) -> None:
        blockers = {branch.id: set(branch.needs) for branch in branches.steps.values()}
        dependants: dict[str, list[str]] = {name: [] for name in blockers}
        for name, needs in blockers.items():
            for need in needs:
                dependants[need].append(name)
        ready = deque(name for name, needs in blockers.items() if not needs)
        scopes: dict[str, Scope] = {}
        failures: dict[str, Failure] = {}

        async def run(branch: Step) -> bool:
            seen = Scope(frame.scope)
            for name in branches.upstream[branch.id]:
                seen.absorb(scopes[name])
            scopes[branch.id] = Scope(seen)
            try:
                if await self._step(branch, frame._replace(scope=scopes[branch.id])):
                    _recover(branch, frame)
            except Failed as failed:
                if branch.on_failure != "continue" or failed.failure.fatal:
                    failures[branch.id] = failed.failure
                    return step.fail_fast or failed.failure.fatal
            for name in dependants[branch.id]:
                blockers[name].remove(branch.id)
                if not blockers[name]:
                    ready.append(name)
            return False

        try:
            limit = step.max_concurrency or len(blockers) or 1
            await self.runtime.branches(
                lambda: run(branches.steps[ready.popleft()]) if ready else None, limit
            )
        finally:
            for name in branches.upstream:
                if name in scopes:
                    frame.scope.absorb(scopes[name])
        if failures:
            for name in (name for name in blockers if name not in scopes):
                with self._visit(branches.steps[name], frame, "cancelled"):
                    pass
            # Written order, not the order in time, so that replay finds the same.
            frame.scope.error = combined([failures[name] for name in blockers if name in failures])
            raise Failed(frame.scope.error)

    async def _foreach(self, step: Step, frame: Frame, path: str) -> Outputs:
        elements = frame.value(step.foreach)
        if not isinstance(elements, list | tuple | range):
            hint = "; use keys() or values()" if isinstance(elements, dict) else ""
            failure = Failure(f"`foreach` needs a list, not {describe(elements)}{hint}", "InputError")
            raise Failed(failure.at(step.node.find("foreach").at))
        results, failures = await self.each_element(step, frame, path, list(elements))
        errors = [{"index": n, "item": elements[n], "message": failures[n].message} for n in sorted(failures)]
        frame.scope.steps[step.id] = frame.scope.state_of(step.id)._replace(errors=errors)
        if len(failures) > step.max_item_failures or any(failure.fatal for failure in failures.values()):
            raise Failed(combined([failures[n] for n in sorted(failures)]))
        keys = dict.fromkeys([*step.outputs, *(key for result in results if result for key in result)])
        return {key: [result.get(key) if result else None for result in results] for key in keys}

    async def each_element(
        self, step: Step, frame: Frame, path: str, elements: list[Any], first_index: int = 0
    ) -> tuple[list[Outputs | None], dict[int, Failure]]:
        """Run a step for each element, until too many fail. Gives the results in order, and failures by index."""
        results: list[Outputs | None] = [None] * len(elements)
        failures: dict[int, Failure] = {}
        pending = enumerate(elements, first_index)
        name, done, over = frame.name_prefix + step.id, 0, False
        # Results that nothing can read are dropped as they come, or a long loop would pile them up.
        keep_all = frame.workflow.reads_outputs_of(step.id)

        async def run(index: int, element: Any) -> bool:
            nonlocal done, over
            here, scope = f"{path}[{index}]", Scope(frame.scope, {"index": index, step.item_name: element})
            try:
                outputs = await self._once(
                    step, frame._replace(scope=scope, visits={}, path_prefix=here + "/"), here
                )
                results[index - first_index] = (
                    outputs if keep_all else {key: outputs[key] for key in step.outputs}
                )
            except Failed as failed:
                failures[index] = (
                    failed.failure if failed.failure.step else _blame(failed.failure, step, frame, here)
                )
                over = over or len(failures) > step.max_item_failures or failed.failure.fatal
            except Cancelled:
                over = True
                raise
            done += 1
            self._emit(
                "progress", name, path, data={"done": done, "failed": len(failures), "total": len(elements)}
            )
            return index in failures and over

        def next_element() -> Work[bool] | None:
            following = None if over else next(pending, None)
            return run(*following) if following else None

        self._emit("progress", name, path, data={"done": 0, "failed": 0, "total": len(elements)})
        await self.runtime.branches(next_element, step.max_concurrency or 1)
        return results, failures

    def _emit(self, kind: EventKind, *fields: Any, **named: Any) -> None:
        self.runtime.emit(Event(kind, self.facts.id, self.runtime.now(), *fields, **named))


def _blame(failure: Failure, step: Step, frame: Frame, path: str) -> Failure:
    return failure._replace(step=frame.name_prefix + step.id, causes=(path, *failure.causes)).at(step.at)


def _choose(edges: tuple[Edge, ...], step: Step, frame: Frame) -> Edge:
    try:
        return next(edge for edge in edges if frame.holds(edge.when))
    except Failed as failed:
        # The step itself is finished, so it is not among the causes that `resume` forgets.
        frame.scope.error = failed.failure = _blame(
            failed.failure, step, frame, f"{frame.path_prefix}{step.id}@when"
        )
        raise


def _is_harmless_detour(step: Step, steps: StepList, frame: Frame) -> bool:
    """Whether a step's failure leads where its success would have."""
    if step.on_failure == "continue":
        return True
    with suppress(Failed):
        if step.on_failure in steps.steps and step.on_failure != step.id:
            return (
                next(edge for edge in steps.success[step.id] if frame.holds(edge.when)).target
                == step.on_failure
            )
    return False


def _recover(step: Step, frame: Frame) -> None:
    """A success makes up for that step's own failure and, with `recovers`, for those of the nearest failed list."""
    frame.unrecovered[-1].pop(step.id, None)
    if step.recovers:
        next(filter(None, reversed(frame.unrecovered)), {}).clear()


def _too_many_visits(step: Step, frame: Frame, failures: list[Failure]) -> Failed:
    message = (
        f"reached more than max_visits ({step.max_visits}) times; raise it if the loop is meant to go on"
    )
    if failures:
        message += f" (the last error was: {failures[-1].message})"
    causes = tuple(cause for failure in failures for cause in failure.causes)
    failure = Failure(message, "LimitError", fatal=True, causes=causes)
    frame.scope.error = _blame(failure, step, frame, f"{frame.path_prefix}{step.id}@visits")
    return Failed(frame.scope.error)
