"""What goes into a history, and what must not."""

import base64
import os
import re
import zlib
from contextlib import suppress

import pytest
from support.temporal import WorkerProcess

from tejun import ServiceRegistry, TemporalRunner, TemporalStore, TemporalWorker, WorkflowError, traits

SECRET = "tr0ub4dor/and+3-more"


def everything_in(histories):
    """With what is compressed inside, at any depth, laid open."""
    pending = [event.SerializeToString() for history in histories for event in history.events]
    for data in pending:
        for text in re.findall(rb'"(eA[A-Za-z0-9+/=]+)"', data):
            with suppress(ValueError, zlib.error):
                pending.append(zlib.decompress(base64.b64decode(text)))
    return b"\n".join(pending)


def test_a_secret_that_only_the_worker_has_is_used_and_never_stored(folder, server):
    folder.write(
        "tasks.py",
        """
        from tejun import task

        @task
        def careless(ctx, key, fails=False):
            ctx.log(f"logged {key}")
            if fails:
                raise ValueError(f"refused {key}")
            return {"echoed": f"echoed {key}", "length": len(key)}
        """,
    )
    folder.write(
        "sub.yaml", "steps: [{id: inner, module: careless, inputs: {key: '${initial_input.key}'}}]\ntasks: [tasks.py]"
    )
    flow = folder.write(
        "flow.yaml",
        """
        steps:
          - {id: use, module: careless, inputs: {key: "${secrets.API_KEY}"}, outputs: {echoed: echoed, length: length}}
          - {id: pass_on, foreach: [1, 2], module: careless, inputs: {key: "${echoed}"}, outputs: {length: lengths}}
          - {id: call, workflow: sub.yaml, inputs: {key: "${secrets.API_KEY}"}}
          - {id: break, module: careless, inputs: {key: "${secrets.API_KEY}", fails: true}}
        """,
    )
    with WorkerProcess(server.address, env={"API_KEY": SECRET}):
        result = TemporalRunner(flow, server.address, slice_size=1).run()
    assert result.variables == {"echoed": "echoed ***", "length": len(SECRET), "lengths": [len(SECRET) + 7] * 2}
    assert result.error.message == "refused ***"
    assert TemporalStore(server.address).logs(result.run_id)[0].message == "logged ***"
    stored = everything_in(server.histories(result.run_id))
    assert b"step_finished" in stored, "the compressed events were not searched"
    assert b"tr0ub4dor" not in stored


def test_a_secret_in_a_workers_refusal_is_not_stored(folder, address, monkeypatch):
    monkeypatch.setenv("API_KEY", SECRET)
    folder.write("tasks.py", "import os\nraise ValueError('bad key ' + os.environ['API_KEY'])")
    flow = folder.write(
        "flow.yaml", "tasks: [tasks.py]\nsteps: [{id: a, module: use, inputs: {key: '${secrets.API_KEY}'}}]"
    )
    with pytest.raises(WorkflowError, match=r"bad key \*\*\*") as refusal:
        TemporalRunner(flow, address).start()
    assert "tr0ub4dor" not in str(refusal.value)


@pytest.fixture
def run(server):
    registry = ServiceRegistry()
    registry.register_module("noise", lambda size: {"text": base64.b64encode(os.urandom(size * 3 // 4)).decode()})
    registry.register_module("opaque", lambda: {"thing": object()})
    registry.register_module("measure", lambda value: {"size": len(value)})
    with TemporalWorker(server.address, registry=registry):
        yield lambda *steps, **inputs: TemporalRunner({"steps": steps}, server.address).run(inputs)


def noise(name, size):
    return {"id": name, "module": "noise", "inputs": {"size": size}, "outputs": {"text": name}}


def test_a_result_that_is_too_large_fails_its_step_once(run):
    result = run(noise("big", 2_100_000) | {"retries": 2})
    assert (result.error.step, result.steps[0].attempts) == ("big", 1)
    assert re.match(r"too large for Temporal: 2,100,0\d\d bytes in the task's result", result.error.message)


def test_inputs_that_are_too_large_fail_their_step_and_large_variables_still_come_back(run):
    both = {"id": "both", "module": "measure", "inputs": {"value": "${a}${b}"}}
    result = run(noise("a", 1_200_000), noise("b", 1_200_000), both)
    assert result.error.step == "both"
    assert "bytes in the step's inputs" in result.error.message
    assert (len(result["a"]), len(result["b"])) == (1_200_000, 1_200_000)


def test_a_result_that_cannot_be_stored_fails_its_step(run):
    result = run({"id": "odd", "module": "opaque"})
    assert result.error.step == "odd"
    assert result.error.message.startswith("Temporal cannot store a value of type object, found in the task's result")


@pytest.mark.parametrize(
    ("value", "message"), [(object(), "cannot store"), ("x" * 2_100_000, "too large")], ids=["odd", "large"]
)
def test_a_runs_own_inputs_are_refused_before_it_starts(run, value, message):
    with pytest.raises(WorkflowError, match=message):
        run({"id": "a", "module": "measure", "inputs": {"value": "${initial_input.value}"}}, value=value)


def test_a_slice_returns_more_than_one_payload_holds(server, run):
    loop = {"id": "each", "foreach": "${range(4)}", "max_concurrency": 3} | noise("each", 900_000)
    result = TemporalRunner({"steps": [loop]}, server.address, slice_size=3).run().raise_for_status()
    assert [len(text) for text in set(result["each"])] == [900_000] * 4


def test_a_slice_whose_results_cannot_be_stored_fails_its_loop(folder, address):
    folder.write("sub.yaml", "{steps: [{id: a, module: set}], outputs: {key: '${initial_input.key}'}}")
    of_element = "${upper(secrets.CONFORMANCE_SECRET)[item:]}"
    call = {"workflow": "sub.yaml", "inputs": {"key": of_element}, "outputs": {"key": "k"}}
    result = TemporalRunner({"steps": [{"id": "each", "foreach": [1, 2], **call}]}, address, slice_size=1).run()
    assert result.error.step == "each"
    assert result.error.message.startswith("Temporal cannot store text that holds a part of a secret")


def test_credentials_in_env_and_inputs_and_parts_of_secrets_travel_by_name(server, monkeypatch):
    held = {"SHOP_TOKEN": "tr0ub4dor-1", "PIN": "tr0ub4dor-2", "DB": "postgresql://me:tr0ub4dor-3@db/app"}
    for name, value in (held | {"SA": '{"project": "tr0ub4dor-4"}'}).items():
        monkeypatch.setenv(name, value)
    parts = "${env.SHOP_TOKEN} ${initial_input.password} ${env.DB} ${from_json(secrets.SA).project}"
    steps = [
        {"id": "a", "if": "env.SHOP_TOKEN != ''", "module": "set", "inputs": {"all": parts}},
        {"id": "b", "foreach": [1, 2], "module": "set", "inputs": {"again": "${all}"}},
    ]
    with WorkerProcess(server.address):
        result = TemporalRunner({"steps": steps}, server.address, slice_size=1).run({"password": held["PIN"]})
    assert result["again"] == [" ".join([*held.values(), "tr0ub4dor-4"])] * 2
    assert b"tr0ub4dor" not in everything_in(server.histories(result.run_id))


@pytest.mark.parametrize(
    ("keys", "inputs", "problem"),
    [
        ({}, {"password": "tr0ub4dor"}, 'the input "password" holds a secret'),
        ({"secret": True}, {}, 'the result of "a" is secret'),
        ({"inputs": {"url": "https://me:tr0ub4dor@example.com"}}, {}, "has a password or key written in it"),
    ],
)
def test_a_secret_that_a_worker_cannot_find_is_refused_before_the_run_starts(server, keys, inputs, problem):
    with pytest.raises(WorkflowError, match=problem):
        TemporalRunner({"steps": [{"id": "a", "module": "set", **keys}]}, server.address).start(inputs)


def test_values_stay_where_they_are_put(folder, server):
    registry = ServiceRegistry()
    registry.register_module("place", traits(urls="url")(lambda url: {"url": url}))
    url = "https://api.test/${item}?q=${item}"
    loop = {"id": "each", "module": "place", "inputs": {"url": url}, "outputs": {"url": "urls"}}
    steps = [loop | {"foreach": ["a&b?", ".."], "max_item_failures": 1}]
    with TemporalWorker(server.address, registry=registry):
        result = TemporalRunner({"steps": steps}, server.address, slice_size=1).run()
    assert result.variables["urls"] == ["https://api.test/a&b%3F?q=a%26b?", None]
