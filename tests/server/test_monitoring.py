import json
import sqlite3
import sys
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families
from support.server import SECRET, eventually

TASKS = """
import os

from tejun import task


@task
def crash() -> dict:
    os._exit(9)


@task
def spend(ctx) -> dict:
    ctx.record_usage("p/m", 100, 20)
    return {}
"""
STALLING = "import sys, tejun.cli, tejun.server.health as h; h.STALL_SECONDS = 2; sys.exit(tejun.cli.main())"


def figure(server, name, **labels):
    reply = server.get("/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=")
    samples = (sample for family in text_string_to_metric_families(reply.text) for sample in family.samples)
    [value] = (each.value for each in samples if each.name == name and labels.items() <= each.labels.items())
    return value


def write(folder, name, *steps, **keys):
    folder.write("own.py", TASKS)
    folder.write(f"{name}.json", json.dumps({"id": name, "tasks": ["own.py", "gate.py"], "steps": steps, **keys}))


def test_metrics_need_the_token(serve):
    reply = serve().get("/metrics", token=None)
    assert (reply.status, list(reply.json)) == (401, ["error"])


def test_runs_are_counted_by_outcome_even_if_their_worker_dies(folder, serve):
    write(folder, "fine", {"id": "a", "module": "set"})
    write(folder, "wrong", {"id": "a", "module": "set", "inputs": {"x": "${1 / 0}"}})
    write(folder, "cut", {"id": "a", "module": "crash", "idempotent": False})
    write(folder, "asks", {"id": "a", "module": "approval"})
    server = serve()
    assert figure(server, "tejun_runs_total", workflow="fine", outcome="succeeded") == 0
    for name, status in [("fine", "succeeded")] * 2 + [("wrong", "failed"), ("cut", "failed"), ("asks", "waiting")]:
        server.until(run_id := server.start(name), status)
    assert figure(server, "tejun_runs_waiting") == 1
    server.post(f"/api/runs/{run_id}/cancel")
    server.until(run_id, "cancelled")
    eventually(lambda: figure(server, "tejun_runs_executing") == 0)

    expected = {("fine", "succeeded"): 2, ("wrong", "failed"): 1, ("cut", "needs_person"): 1, ("cut", "failed"): 0}
    for (name, outcome), count in (expected | {("asks", "cancelled"): 1}).items():
        assert figure(server, "tejun_runs_total", workflow=name, outcome=outcome) == count
    assert figure(server, "tejun_run_duration_seconds_count", workflow="fine") == 2
    assert figure(server, "tejun_run_duration_seconds_sum", workflow="fine") > 0
    assert figure(server, "tejun_runs_waiting") == 0
    server.kill()
    assert figure(serve(), "tejun_runs_needing_person") == 1


def test_a_replayed_model_call_is_counted_once(folder, serve):
    steps = [{"id": name, "module": module} for name, module in zip("abc", ["spend", "approval", "spend"], strict=True)]
    write(folder, "w", *steps, budget={"prices": {"p/m": {"input": 2000, "output": 2500}}})
    server = serve()
    server.until(run_id := server.start("w"), "waiting")
    assert figure(server, "tejun_cost_total") == 0.25
    server.post(f"/api/runs/{run_id}/approve")
    server.until(run_id)
    assert figure(server, "tejun_cost_total") == 0.5
    assert [figure(server, "tejun_tokens_total", direction=each) for each in ("input", "output")] == [200, 40]


def test_the_queue_has_a_depth_and_an_age(folder, serve):
    write(folder, "w", {"id": "a", "module": "gate"})
    server = serve("--max-runs", 1)
    run_ids = [server.start("w") for _ in range(3)]
    assert (figure(server, "tejun_runs_executing"), figure(server, "tejun_queue_depth")) == (1, 2)
    assert 0 < figure(server, "tejun_queue_age_seconds") < figure(server, "tejun_queue_age_seconds")
    server.open_gate()
    server.until(run_ids[-1])
    assert (figure(server, "tejun_queue_depth"), figure(server, "tejun_queue_age_seconds")) == (0, 0)


def test_trigger_errors_and_broken_files_are_counted(folder, serve):
    hook = {"webhook": "h", "verify": "token", "secret": "${secrets.HOOK_SECRET}", "inputs": {"a": "${event.a}"}}
    write(folder, "w", {"id": "a", "module": "set"}, triggers=[hook])
    write(folder, "broken", {"id": "a", "modul": "set"})
    server = serve()
    assert figure(server, "tejun_trigger_errors_total", outcome="refused") == 0
    assert [server.post("/hooks/h", {}, token=each).status for each in ("wrong", SECRET)] == [401, 400]
    server.hook("h", {"a": 1})
    assert figure(server, "tejun_trigger_errors_total", workflow="w", outcome="refused") == 2
    assert figure(server, "tejun_workflows_broken") == 1


def test_health_fails_while_the_scheduler_is_stalled(folder, serve):
    write(folder, "w", {"id": "a", "module": "set"})
    server = serve(command=[sys.executable, "-c", STALLING, "serve", ".", "--port", "0"])
    folder.write("own.py", "import os, time\nwhile not os.path.exists('gate'):\n    time.sleep(0.05)\n")
    eventually(lambda: server.get("/healthz", token=None).json == {"error": "the scheduler has stalled"})
    server.open_gate()
    eventually(lambda: server.get("/healthz").status == 200)


def test_many_probes_share_a_write(folder, serve):
    server, commits = serve(), set()
    with closing(sqlite3.connect(folder / ".tejun/journal.db")) as journal:
        for _ in range(100):
            assert server.get("/healthz", token=None).json == {"status": "ok"}
            commits.add(journal.execute("PRAGMA data_version").fetchone())
    assert len(commits) < 50
