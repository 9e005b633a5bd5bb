"""A user's task that declares a trait is treated as a built-in one, and one that only shares a name is not."""

import json

import pytest

from tejun import (
    Catalog,
    ServiceRegistry,
    TaskRunner,
    WorkflowError,
    check_workflow,
    load_workflow,
    record_test,
    run_tests,
    task,
    traits,
)

TASKS = """
from tejun import PermanentError, task

@task("sql")
def own_sql(query: str): return {"query": query}

@task(literal=["script", "files"])
def remote(script: str, host: str = "", files: dict | None = None):
    return {"script": script, "host": host, "files": files}

@task(pure=True)
def double(n: int): return n * 2

@task(fails=True, pure=True)
def refuse(): raise PermanentError("no")

@task(sets_variables=True)
def let(**values): return values

@task(model_input="engine")
def embed(engine: str): pass

@task(tools_input="helpers")
def delegate(helpers: list): pass

@task(as_text="labels")
def tag(labels: dict): pass

def check_port(step):
    step.require_one_of("port", "socket")
    if step.inputs.get("port") == 0:
        step.report("port", "the port cannot be 0", "use 1 to 65535")

@task(check=check_port)
def listen(port: int | None = None, socket: str | None = None): pass
"""

FLOW = """
tasks: [tasks.py]
variables: {table: users}
steps:
  - {id: a, module: sql, inputs: {query: "select * from ${table}"}, outputs: {query: query}}
  - {id: b, workflow: child.yaml, inputs: {host: "${table}"}, outputs: {got: got}}
outputs: {query: "${query}", got: "${got}"}
"""
CHILD = """
steps:
  - {id: c, module: remote, inputs: {script: "cd ${HOME:-x}", host: "${initial_input.host}", files: {a: ["${env}"]}}}
outputs: {got: "${steps.c.outputs}"}
"""
GOT = {"script": "cd ${HOME:-x}", "host": "users", "files": {"a": ["${env}"]}}
OUTPUTS = {"query": "select * from users", "got": GOT}


@pytest.fixture(autouse=True)
def project(folder):
    folder.write("tasks.py", TASKS)
    folder.write("flow.yaml", FLOW)
    folder.write("child.yaml", CHILD)


def flow(*steps, **more):
    return {"tasks": ["tasks.py"], "steps": [{"id": f"s{n}", **step} for n, step in enumerate(steps)], **more}


def findings(*steps, **more):
    return [(each.rule, each.severity) for each in check_workflow(flow(*steps, **more))]


def test_literal_inputs_are_those_that_the_task_declares(tejun):
    assert TaskRunner(load_workflow("flow.yaml")).run().outputs == OUTPUTS
    assert check_workflow("flow.yaml") == []
    assert json.loads(tejun("run", "flow.yaml", "--json").stdout)["outputs"] == OUTPUTS


def test_the_built_in_query_stays_literal():
    inputs = {"database": ":memory:", "query": "select '${table}' as text"}
    step = {"id": "a", "module": "sql", "inputs": inputs, "outputs": {"rows": "rows"}}
    assert TaskRunner({"variables": {"table": "users"}, "steps": [step]}).run()["rows"] == [{"text": "${table}"}]


def test_a_bad_expression_in_another_input_is_still_refused_on_loading():
    with pytest.raises(WorkflowError) as caught:
        TaskRunner(flow({"module": "remote", "inputs": {"script": "${HOME:-x}", "host": "${1 +}"}}))
    assert [each.at.text.strip() for each in caught.value.diagnostics] == ['"host": "${1 +}"']


def test_a_task_may_be_registered_after_the_runner_is_made():
    registry = ServiceRegistry()
    runner = TaskRunner(
        {"steps": [{"id": "a", "module": "late", "inputs": {"x": "${HOME}"}, "outputs": {"x": "x"}}]}, registry
    )

    @traits(literal="x")
    class Late:
        def execute(self, inputs):
            return inputs

    registry.register_module("late", Late)
    assert runner.run()["x"] == "${HOME}"


def test_a_stored_run_is_shown_resumed_and_recorded_with_its_literal_inputs(folder, tejun):
    folder.write(
        "flow.yaml", FLOW.replace("tasks: [tasks.py]", "").replace("steps:", "steps:\n  - {id: ask, module: approval}")
    )
    run = json.loads(tejun("run", "flow.yaml", "--tasks", "tasks.py", "--json").stdout)["run_id"]
    assert tejun("show", run).returncode == 0
    assert json.loads(tejun("approve", run, "--json").stdout)["outputs"] == OUTPUTS
    assert json.loads(tejun("resume", run, "--from", "a", "--json").stdout)["outputs"] == OUTPUTS
    folder.write("flow.test.yaml", record_test(run))
    assert run_tests("flow.test.yaml", tasks="tasks.py").passed


def test_a_stored_run_is_refused_once_its_task_no_longer_takes_the_text_literally(folder):
    runner = TaskRunner(
        flow({"module": "approval"}, {"module": "remote", "inputs": {"script": "${HOME:-x}"}}), store=True
    )
    run = runner.run().run_id
    folder.write("tasks.py", "from tejun import task\n@task\ndef remote(script): pass")
    with pytest.raises(WorkflowError, match=r"\[expression\]"):
        runner.approve(run)


def test_graph_draws_literal_inputs_without_importing_tasks(folder, tejun):
    folder.write("tasks.py", "open('imported', 'w')")
    folder.write("child.yaml", CHILD.replace("${env}", "${a b}"))
    assert "flowchart" in tejun("graph", "flow.yaml").stdout
    assert not (folder / "imported").exists()


def test_a_test_sees_the_inputs_that_a_run_would_give(folder):
    calls = {"a": [{"query": "select * from users"}], "b/c": [GOT]}
    test = {"name": "t", "mocks": {"a": {"outputs": {"query": ""}}, "b/c": {"outputs": {}}}, "expect": {"calls": calls}}
    folder.write("flow.test.json", json.dumps({"workflow": "flow.yaml", "tests": [test]}))
    [verdict] = run_tests("flow.test.json").tests
    assert verdict.passed, verdict.explanation


@pytest.mark.parametrize(
    ("step", "result"),
    [
        ({"module": "double", "inputs": {"n": 4}, "outputs": {"result": "x"}}, 8),
        (
            {
                "module": "items.sort",
                "inputs": {"items": [{"a": 2}, {"a": 1}], "by": {"a": "ascending"}},
                "outputs": {"items": "x"},
            },
            [{"a": 1}, {"a": 2}],
        ),
    ],
)
def test_a_pure_task_needs_no_mock_and_may_have_one(folder, step, result):
    folder.write("pure.json", json.dumps(flow(step)))
    mock = {"outputs": dict.fromkeys(step["outputs"], "mocked")}
    tests = [
        {"name": "real", "expect": {"variables": {"x": result}}},
        {"name": "mocked", "mocks": {"s0": mock}, "expect": {"variables": {"x": "mocked"}}},
    ]
    folder.write("pure.test.json", json.dumps({"workflow": "pure.json", "tests": tests}))
    assert [each.passed for each in run_tests("pure.test.json").tests] == [True, True]


def test_a_task_that_replaces_a_built_in_gets_none_of_its_treatment(folder):
    folder.write(
        "tasks.py", "from tejun import task\nfor name in 'set', 'fail', 'log':\n    task(name)(lambda **given: given)"
    )
    steps = {"module": "fail"}, {"module": "set", "inputs": {"not a name": 1}}, {"module": "log"}
    assert findings(*steps) == []
    assert TaskRunner(flow(*steps)).run().variables == {}
    folder.write("own.json", json.dumps(flow(steps[2])))
    folder.write("own.test.yaml", "{workflow: own.json, tests: [{name: t, expect: {status: succeeded}}]}")
    assert "has no mock" in run_tests("own.test.yaml").tests[0].explanation


def test_a_task_may_set_variables():
    assert TaskRunner(flow({"module": "let", "inputs": {"x": 1}})).run().variables == {"x": 1}


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"module": "listen"}, [("missing-input", "error")]),
        ({"module": "listen", "inputs": {"port": 0}}, [("wrong-type", "error")]),
        ({"module": "listen", "inputs": {"port": "${n}"}}, []),
        ({"module": "remote", "inputs": {"script": "echo ${n}"}}, [("literal-code", "warning")]),
        ({"module": "embed", "inputs": {"engine": "openai/x"}}, [("missing-price", "error")]),
        ({"module": "delegate", "inputs": {"helpers": ["dubble", "double"]}}, [("unknown-task", "error")]),
        ({"module": "delegate", "inputs": {"helpers": ["approval"]}}, [("wrong-type", "error")]),
        ({"module": "refuse"}, [("unreachable", "warning")]),
    ],
)
def test_check_follows_the_traits(step, expected):
    last = {"module": "double", "inputs": {"n": 1}}
    assert findings(step, last, variables={"n": 0}, budget={"max_cost": 1}) == expected


def test_a_word_that_is_sent_as_text_needs_no_quotes(folder):
    def rules(module, name):
        step = f"{{id: a, module: {module}, inputs: {{{name}: {{safe: off}}}}}}"
        return [each.rule for each in check_workflow(folder.write("a.yaml", f"tasks: [tasks.py]\nsteps: [{step}]"))]

    assert rules("tag", "labels") == []
    assert "unquoted-boolean" in rules("python", "args")


def test_a_check_that_raises_is_reported():
    registry = ServiceRegistry()
    task("odd", registry=registry, check=lambda step: 1 / 0)(lambda: None)
    [found] = check_workflow({"steps": [{"id": "a", "module": "odd"}]}, registry=registry)
    assert found.message == "the check of odd failed: ZeroDivisionError: division by zero"


def test_a_mistyped_trait_or_input_is_refused():
    with pytest.raises(TypeError, match='no trait "puer"'):
        traits(puer=True)
    with pytest.raises(TypeError, match='no input "tokn"'):
        traits(secret="tokn")(lambda token: None)


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("http", {}, True),
        ("http", {"json": {}}, False),
        ("http", {"method": "put", "json": {}}, True),
        ("http", {"method": "PATCH"}, False),
        ("http", {"json": {}, "headers": {"Idempotency-Key": "k"}}, True),
        ("sql", {"query": "-- update\nSELECT 'delete' FROM t; with a as (select 1) select * from a;"}, True),
        ("sql", {"query": "select 1; drop table t"}, False),
        ("sql", {"query": "with a as (delete from t returning *) select * from a"}, False),
        ("sql", {"query": "select * into copy from t"}, False),
        ("file.write", {}, True),
        ("merge", {}, True),
        ("shell", {}, None),
    ],
)
def test_what_is_safe_to_repeat(name, inputs, expected):
    assert Catalog().find(name).traits.is_idempotent(inputs) is expected
