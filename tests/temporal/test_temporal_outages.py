"""Workers and servers that go away."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.temporal import DevServer, WorkerProcess, wait_until

from tejun import Answer, ServiceRegistry, TemporalRunner, TemporalStore, TemporalWorker, WorkflowError

TASKS = Path(__file__).with_name("tasks.py")


def test_a_killed_workers_steps_move_to_another_unless_they_must_not_repeat(folder, server):
    names = [f"n{number}" for number in range(12)]
    loop = {"id": "each", "foreach": names, "max_concurrency": 6, "module": "held", "inputs": {"name": "${item}"}}
    fan_out = {"steps": [loop | {"outputs": {"name": "names", "pid": "pids", "attempt": "attempts"}}]}
    pay = {"id": "pay", "module": "held", "inputs": {"name": "pay"}, "idempotent": False, "retries": 3}
    options = server.address, "--tasks", TASKS, "--concurrency", 3
    with WorkerProcess(*options) as doomed:
        payment = TemporalRunner({"steps": [pay]}, server.address).start()
        wait_until((folder / f"pay.{doomed.pid}").exists)
        with WorkerProcess(*options) as survivor:
            run = TemporalRunner(fan_out, server.address).start()
            wait_until(lambda: all(list(folder.path.glob(f"n*.{each.pid}")) for each in (doomed, survivor)))
            doomed.kill()
            doomed.wait()
            folder.write("gate", "")
            result, unpaid = run.execute(), payment.execute()
    assert result.variables == {"names": names, "pids": [survivor.pid] * 12, "attempts": [1] * 12}
    assert result.steps[0].attempts == 12
    assert "the outcome is unknown" in unpaid.error.message
    assert "resume" not in unpaid.error.message
    assert not (folder / f"pay.{survivor.pid}").exists()


def test_a_stopped_worker_hands_over_what_it_could_not_finish(folder, server):
    step = {"id": "slow", "module": "held", "inputs": {"name": "slow"}, "outputs": {"pid": "pid", "attempt": "attempt"}}
    with WorkerProcess(server.address, "--tasks", TASKS, "--grace-seconds", 0) as first:
        run = TemporalRunner({"steps": [step]}, server.address).start()
        wait_until((folder / f"slow.{first.pid}").exists)
        first.terminate()
        assert first.wait(60) == 0
    folder.write("gate", "")
    with TemporalWorker(server.address, tasks=[TASKS]):
        result = run.execute()
    assert result["pid"] != first.pid
    assert result["attempt"] == 1


def test_a_run_says_which_secret_its_new_worker_lacks_and_goes_on_once_it_is_set(server, monkeypatch):
    steps = [{"id": "a", "module": "set", "inputs": {"key": "${secrets.KEY}"}}, {"id": "review", "module": "approval"}]
    monkeypatch.setenv("KEY", "open sesame")
    with TemporalWorker(server.address):
        run = TemporalRunner({"steps": steps}, server.address).start()
        run.execute()
    monkeypatch.delenv("KEY")
    with TemporalWorker(server.address):
        with pytest.raises(WorkflowError, match=f"a worker cannot go on with run {run.id}: .* secret KEY"):
            run.answer(Answer(True))
        monkeypatch.setenv("KEY", "open sesame")
        run.answer(Answer(True))
        assert run.execute()["key"] == "open sesame"


def test_a_follower_is_told_why_workers_keep_giving_a_run_back(server, monkeypatch):
    def echo(ctx):
        key = ctx.secret("KEY")
        monkeypatch.delenv("KEY")  # As if the result went to a worker without it.
        return {"key": key}

    def stop_at_the_reason(event):
        if event.kind == "warning" and "secret KEY" in event.data["message"]:
            raise InterruptedError(event.data["message"])

    monkeypatch.setenv("KEY", "open sesame")
    registry = ServiceRegistry()
    registry.register_module("echo", echo)
    runner = TemporalRunner({"steps": [{"id": "a", "module": "echo"}]}, server.address, on_event=stop_at_the_reason)
    with TemporalWorker(server.address, registry=registry), pytest.raises(InterruptedError, match="the run waits"):
        runner.run()


@pytest.mark.skipif(os.name != "posix", reason="uses SIGTERM")
def test_a_cancel_that_no_worker_answers_ends_at_the_first_signal(server):
    with TemporalWorker(server.address):
        run_id = TemporalRunner({"steps": [{"id": "review", "module": "approval"}]}, server.address).run().run_id
    command = [sys.executable, "-m", "tejun", "cancel", run_id, "--temporal", server.address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as client:
        try:
            assert any("no worker answers" in line for line in client.stderr)
            client.terminate()
            assert client.wait(60) == 143
        finally:
            client.kill()


def test_an_approval_outlives_the_server_and_an_edit_of_the_file(folder, server):
    folder.write("sub.yaml", "{steps: [{id: say, module: set, inputs: {word: first}}], outputs: {word: '${word}'}}")
    flow = folder.write(
        "flow.yaml",
        """
        steps:
          - {id: review, module: approval, outputs: {by: by}}
          - {id: after, workflow: sub.yaml, outputs: {word: word}}
        """,
    )
    with DevServer(folder / "temporal.db") as own, TemporalWorker(own.address), ThreadPoolExecutor() as pool:
        run = TemporalRunner(flow, own.address).start()
        assert run.execute().status == "waiting"
        following = pool.submit(run.execute, past_approvals=True)
        own.kill()
        folder.write("sub.yaml", "no longer a workflow")
        flow.unlink()
        own.start()
        attached = TemporalStore(own.address).attach(run.id)
        attached.answer(Answer(True, "ada"))
        assert attached.execute().variables == following.result(90).variables == {"by": "ada", "word": "first"}
