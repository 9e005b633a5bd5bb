"""How tasks are written, found and called."""

import dataclasses
import datetime
import decimal
import enum
import functools
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest

from tejun import (
    Catalog,
    Context,
    RetryableError,
    RunError,
    ServiceRegistry,
    TaskRunner,
    WorkflowError,
    check_workflow,
    run_tests,
    task,
)


def one_step(target, **step):
    registry = ServiceRegistry()
    registry.register_module("It", target)
    flow = {
        "steps": [{"id": "a", "module": "It", "retry_delay_seconds": 0, **step}],
        "outputs": {"all": "${steps.a.outputs}"},
    }
    return TaskRunner(flow, registry=registry).run()


def test_a_class_gets_a_new_instance_and_fresh_inputs_for_each_attempt():
    seen = []

    class Writer:
        def __init__(self, config=None):
            self.config, self.calls = config, 0

        def execute(self, inputs, ctx):
            self.calls += 1
            inputs["rows"].append(ctx.attempt)
            seen.append((self.config, self.calls, inputs["rows"], ctx.step_id, ctx.idempotency_key))
            raise ValueError("again")

    one_step(Writer, config={"tone": "dry"}, inputs={"rows": []}, retries=1)
    key = seen[0][-1]
    assert seen == [({"tone": "dry"}, 1, [1], "a", key), ({"tone": "dry"}, 1, [2], "a", key)]
    one_step(Writer, inputs={"rows": []})
    assert seen[-1][-1] != key


def test_a_class_needs_no_constructor_and_module_info_requires_nothing():
    class Bare:
        async def execute(self, inputs):
            return {"got": inputs}

        @classmethod
        def get_module_info(cls):
            return {"inputs": {"texts": "List[str]"}}

    assert one_step(Bare).outputs == {"all": {"got": {}}}


def test_a_dataclass_result_is_its_fields():
    point = dataclasses.make_dataclass("Point", ["x", "y"])
    assert one_step(lambda: point(1, 2)).outputs == {"all": {"x": 1, "y": 2}}


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"inputs": {"titel": "x"}}, 'has no input "titel"; did you mean "title"?'),
        ({}, 'needs the input "title"'),
        ({"inputs": {"title": None}}, '"title" must be text, not null'),
        ({"inputs": {"title": "x", "sizes": [1, "big"]}}, '"sizes" at [1] must be a whole number'),
        ({"inputs": {"title": "x"}, "config": {"a": 1}}, "takes no `config`"),
    ],
)
def test_inputs_that_do_not_fit_a_function_are_not_retried(step, words):
    def publish(title: str, sizes: list[int] | None = None):
        return None

    result = one_step(publish, retries=2, **step)
    assert words in result.error.message
    assert result.steps[0].attempts == 1


def test_null_is_accepted_wherever_the_annotation_allows_it():
    def needs(first: str | None, second: int | None = 5):
        return {"got": [first, second]}

    assert one_step(needs, inputs={"first": None, "second": None}).outputs["all"] == {"got": [None, None]}


def test_null_for_an_optional_input_that_cannot_be_null_means_its_default():
    def sized(size: int = 5):
        return size

    assert one_step(sized, inputs={"size": None}).outputs["all"] == {"result": 5}


def test_a_decorated_function_keeps_its_signature():
    @functools.cache
    def double(n: int, *, by=2):
        return n * by

    assert one_step(double, inputs={"n": "4"}).outputs["all"] == {"result": 8}


@pytest.mark.parametrize("decorate", [lambda function: function, functools.cache])
def test_an_annotation_that_only_type_checkers_know_spoils_no_other(decorate):
    unknown, names = "Missing" if sys.version_info >= (3, 14) else "'Missing'", {}
    exec(f"def double(n: int, unit: {unknown}): return n * 2", names)
    assert one_step(decorate(names["double"]), inputs={"n": "4", "unit": "m"}).outputs["all"] == {"result": 8}


def test_the_result_is_the_context_and_says_how_it_went():
    def broken():
        raise ValueError("no luck")

    result = one_step(broken)
    assert result == {"initial_input": {}, "last_error_message": "no luck"}
    assert (result.status, result.error.step, result.error.type) == ("failed", "a", "ValueError")
    assert 'raise ValueError("no luck")' in result.error.traceback
    with pytest.raises(RunError, match='step "a" failed: no luck'):
        result.raise_for_status()


def test_the_registry():
    registry = ServiceRegistry()

    @task(registry=registry)
    def double(n: int):
        return n * 2

    assert registry.get_module("double") is double
    assert double(2) == 4
    with pytest.raises(ValueError, match='did you mean "double"'):
        registry.get_module("duble")
    with pytest.raises(TypeError, match="execute"):
        registry.register_module("NoExecute", dict)


def test_names_are_looked_up_when_a_run_starts():
    registry = ServiceRegistry()
    runner = TaskRunner({"steps": [{"id": "a", "module": "Late"}]}, registry=registry)
    with pytest.raises(WorkflowError, match='no task is named "Late"'):
        runner.run()
    registry.register_module("Late", lambda: None)
    assert runner.run() is runner.context
    assert runner.workflow["steps"][0]["id"] == "a"


def test_each_workflow_sees_its_own_tasks_file_as_it_is_now(folder):
    def greeting(name, word):
        folder.write(f"{name}/tasks.py", f"from tejun import task\n@task\ndef greet(): return {word!r}")
        flow = "tasks: [tasks.py]\nsteps: [{id: a, module: greet, outputs: {result: word}}]"
        return TaskRunner(folder.write(f"{name}/flow.yaml", flow))

    english, swedish = greeting("en", "hello"), greeting("sv", "hej")
    assert [english.run()["word"], swedish.run()["word"], english.run()["word"]] == ["hello", "hej", "hello"]
    greeting("en", "howdy!")
    assert english.run()["word"] == "howdy!"
    with pytest.raises(WorkflowError, match="no task is named"):
        TaskRunner({"steps": [{"id": "a", "module": "greet"}]}).run()


def test_a_tasks_file_that_fails_to_import_is_reported_as_such(folder):
    folder.write("tasks.py", "x = 1\nimport no_such_library")
    runner = TaskRunner(folder.write("flow.yaml", "tasks: tasks.py\nsteps: [{id: a, module: mine}]"))
    with pytest.raises(WorkflowError) as raised:
        runner.run()
    [problem] = raised.value.diagnostics
    assert "tasks.py failed to import: ModuleNotFoundError" in problem.message
    assert problem.hint.startswith("tasks.py:2")


def test_a_plugin_is_found_by_its_entry_point(folder):
    folder.write("site/shouting.py", "def shout(text): return text.upper()")
    folder.write("site/shouting-1.dist-info/METADATA", "Name: shouting\nVersion: 1")
    folder.write("site/shouting-1.dist-info/entry_points.txt", "[tejun.tasks]\nshout = shouting:shout")
    folder.write("flow.yaml", "steps: [{id: a, module: shout, inputs: {text: hi}, outputs: {result: loud}}]")
    program = "import tejun; print(tejun.TaskRunner('flow.yaml').run()['loud'])"
    assert subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": "site"}) == b"HI\n"


def test_a_bare_context_serves_unit_tests():
    ctx, stopped = Context(), []
    ctx.log("nobody listens")
    ctx.on_cancel(lambda: stopped.append(True))
    ctx.cancel()
    assert (ctx.cancelled, stopped, ctx.attempt) == (True, [True], 1)


Colour = enum.Enum("Colour", {"RED": "red"})
Point = dataclasses.make_dataclass("Point", [("x", int)])


@pytest.mark.parametrize(
    ("annotation", "given", "received", "bad"),
    [
        (Colour, "Red", Colour.RED, "blue"),
        (datetime.date, "2026-01-02", datetime.date(2026, 1, 2), "soon"),
        (decimal.Decimal, 1.1, decimal.Decimal("1.1"), "one"),
        (Point, {"x": "1"}, Point(1), {"y": 1}),
        (Sequence[int], ["1"], [1], "1"),
        (tuple[int, ...], ["1", 2], (1, 2), ["x"]),
    ],
)
def test_an_input_is_converted_to_its_annotation_or_refused(annotation, given, received, bad):
    class Callable:
        def __call__(self, value: annotation):
            return {"value": value}

    assert one_step(Callable(), inputs={"value": given}).outputs["all"] == {"value": received}
    assert one_step(Callable(), inputs={"value": bad}).error.type == "InputError"


@pytest.mark.parametrize(
    ("retry_after", "attempts"), [("900", 1), (datetime.timedelta(hours=1), 1), ("later", 2), (None, 2)]
)
def test_retry_after_takes_a_headers_text(retry_after, attempts):
    def busy():
        raise RetryableError("busy", retry_after=retry_after)

    assert one_step(busy, retries=1).steps[0].attempts == attempts


def test_an_exception_group_fails_as_its_first_error():
    def group():
        raise ExceptionGroup("several", [KeyError("k"), ValueError()])

    result = one_step(group, retries=1, retry_on=["LookupError"])
    assert (result.error.type, result.steps[0].attempts) == ("KeyError", 2)


def test_a_result_can_be_pickled_and_takes_no_secret_along(monkeypatch):
    monkeypatch.setenv("ECHOED", "echoed-secret")
    monkeypatch.setenv("UNSEEN", "unseen-secret")
    result = one_step(lambda a, b: a, inputs={"a": "${secrets.ECHOED}", "b": "${secrets.UNSEEN}"})
    pickled = pickle.dumps(RunError(result))
    copy = pickle.loads(pickled).result
    assert (copy, copy.outputs, copy.to_dict()) == (result, result.outputs, result.to_dict())
    assert copy.to_dict()["outputs"] == {"all": {"result": "***"}}
    assert b"unseen-secret" not in pickled


def test_inputs_that_are_no_map_are_refused():
    with pytest.raises(WorkflowError, match="must be a map"):
        TaskRunner({"steps": [{"id": "a", "module": "set"}]}).run([1])


@pytest.mark.parametrize("tasks", ["own.py", Path("own.py"), ["own.py"], (Path("own.py"),)], ids=repr)
def test_tasks_is_one_source_or_several_wherever_it_is_taken(folder, tasks):
    folder.write("own.py", "from tejun import task\n@task\ndef own(): return {}")
    folder.write("flow.yaml", "steps: [{id: a, module: own}]")
    folder.write("flow.test.yaml", "workflow: flow.yaml\ntests: [{name: t, real: [a], expect: {path: [a]}}]")
    assert Catalog(tasks=tasks).find("own")
    assert check_workflow("flow.yaml", tasks=tasks) == []
    assert run_tests(tasks=tasks).passed
    result = TaskRunner("flow.yaml", store=True, tasks=tasks).run()
    assert TaskRunner.of_run(result.run_id, tasks=tasks).resume(result.run_id, from_step="a").status == "succeeded"
