"""Faults that users report in other engines, where ruling one out takes several parts of tejun at once."""

import json
import logging
import os
import signal
import subprocess
import sys
import urllib.request

import pytest
from support.http_server import HttpServer, Reply
from support.one_step import outputs_of, wait_until

from tejun import ServiceRegistry, TaskRunner

pytestmark = pytest.mark.usefixtures("folder")

HOPS = """
    tasks: [tasks.py]
    steps:
      - {id: cached, module: echo, cache: true, inputs: {value: "${initial_input.value}"}, outputs: {value: a}}
      - {id: apart, module: echo, isolation: process, inputs: {value: "${a}"}, outputs: {value: b}}
      - {id: each, foreach: ["${b}"], workflow: sub.yaml, inputs: {value: "${item}"}, outputs: {value: c}}
      - {id: save, module: file.write, inputs: {path: value.json, content: {value: "${c[0]}"}}}
      - {id: load, module: file.read, inputs: {path: value.json}, outputs: {content: d}}
      - {id: show, module: template, inputs: {template: "{{ v }}", args: {v: "${d.value}"}}, outputs: {text: text}}
      - {id: park, module: approval}
      - {id: both, parallel: [{id: last, module: set, inputs: {e: "${from_json(to_json(d)).value}"}}]}
    outputs: {value: "${e}", texts: ["${text}", "<${e}>"]}
"""


@pytest.mark.parametrize("value", ["42", 1234567890123456789, "${secrets.KEY} {{ 1 + 1 }} $${x}"])
def test_a_value_is_the_same_after_every_kind_of_hop(folder, tejun, value):
    folder.write("flow.yaml", HOPS)
    folder.write("sub.yaml", "steps: [{id: a, module: set}]\noutputs:\n  value: ${initial_input.value}")
    folder.write("tasks.py", "from tejun import task\n@task\ndef echo(value): return {'value': value}")
    env = {"KEY": "must not be read"}
    for _ in ("fills the cache", "reads it"):
        tejun("run", "flow.yaml", "--input-file", "-", input=json.dumps({"value": value}), env=env)
        done = tejun("approve", "last", "--json", env=env)
        assert json.loads(done.stdout)["outputs"] == {"value": value, "texts": [str(value), f"<{value}>"]}


def test_quotes_and_shell_syntax_arrive_in_a_header_as_data():
    value = """a"b'c; d=$(touch made) `x`, ${y}"""
    with HttpServer() as server:
        outputs_of("http", url=server.url, headers={"X-Note": value})
    assert server.requests[0].headers["x-note"] == value


@pytest.mark.parametrize("concurrency", [1, 2, 100])
@pytest.mark.parametrize("elements", [[], [[1]], [[1], None, [], [2, 3]]], ids=["none", "one", "several"])
def test_a_loops_result_has_one_shape_at_any_concurrency(elements, concurrency):
    step = {"id": "a", "module": "set", "inputs": {"v": "${item}"}, "foreach": elements, "max_concurrency": concurrency}
    assert TaskRunner({"steps": [step]}).run()["v"] == elements


def test_the_exit_code_is_1_when_a_handler_ran_but_the_work_failed(folder, tejun):
    flow = """
        steps:
          - {id: work, module: fail, inputs: {message: broken}, on_failure: report}
          - {id: report, module: file.write, inputs: {path: reported, content: "${last_error_message}"}}
    """
    assert tejun("run", folder.write("flow.yaml", flow)).returncode == 1
    assert (folder / "reported").read_text() == "broken"


def test_a_retry_that_succeeds_leaves_no_error_under_continue():
    registry = ServiceRegistry()
    registry.register_module("flaky", lambda ctx: {"n": 1 // (ctx.attempt == 3)})
    step = {"id": "a", "module": "flaky", "retries": 2, "retry_delay_seconds": 0, "on_failure": "continue"}
    outputs = {"status": "${steps.a.status}", "error": "${default(last_error_message, null)}"}
    result = TaskRunner({"steps": [step], "outputs": outputs}, registry).run()
    assert (result.error, result.outputs) == (None, {"status": "succeeded", "error": None})


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_after_a_signal_a_child_tidies_up_before_finally(folder, number):
    flow = """
        steps:
          - id: busy
            module: shell
            inputs: {script: "trap 'echo child >> order; exit' TERM; touch ready; sleep 600 & wait"}
        finally: [{id: tidy, module: shell, inputs: {script: echo finally >> order}}]
    """
    with subprocess.Popen([sys.executable, "-m", "tejun", "run", folder.write("flow.yaml", flow)]) as process:
        try:
            wait_until((folder / "ready").exists, 60)
        finally:
            process.send_signal(number)
    assert (process.returncode, (folder / "order").read_text()) == (128 + number, "child\nfinally\n")


def test_a_run_inside_a_web_request_leaves_the_server_serving():
    def settings():
        return logging.root.level, list(logging.root.handlers), signal.getsignal(signal.SIGTERM)

    registry, before = ServiceRegistry(), settings()
    registry.register_module("quit", lambda: sys.exit(3))
    runner = TaskRunner({"steps": [{"id": "a", "module": "quit"}]}, registry, store=True)
    with HttpServer(lambda request: Reply(body=runner.run().error.step)) as server:
        for _ in range(2):
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.url) as reply:
                assert reply.read() == b"a"
    assert settings() == before
