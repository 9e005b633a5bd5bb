"""Finding runs by their inputs, errors and times."""

import datetime
import json
import time

import pytest

from tejun import ServiceRegistry, Store, TaskRunner, task

REGISTRY = ServiceRegistry()
FLOW = {"steps": [{"id": "a", "module": "work", "inputs": {"error": "${default(initial_input.error, '')}"}}]}


@task(registry=REGISTRY)
def work(error: str):
    if error:
        raise ValueError(error[::-1])


def run(**inputs):
    return TaskRunner(FLOW, REGISTRY, store=True).run(inputs).run_id


def found(text="", limit=20, **options):
    return [each.id for each in Store().runs(limit, search=text, **options)]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Order from ACME\n Corp", "acme corp"),
        ({"customer": [{"name": "東京の請求書"}]}, "請求"),
        ("猫がいる", "猫"),
        ("ﾃｽﾄ１２３", "テスト123"),
        (48213, "821"),
        ("size XL", "xl"),
        ('say "hi" OR NOT (that*)', '"hi" OR NOT (that*'),
        ("100% a_b", "0% a_"),
        ("a\0b\ud800 end", "a\0b\ud800"),
        ("x" * 90_000 + " needle", "needle"),
    ],
    ids=lambda each: ascii(each)[:20],
)
def test_a_run_is_found_by_a_part_of_an_input(folder, value, text):
    _, wanted, _ = run(v="京都 求人 acme"), run(v=value), run()
    assert found(text) == [wanted]


@pytest.mark.parametrize(
    "text", ["alpha OR beta", "alp*", "%", "_", "inputs:alpha", '"', "NEAR(alpha beta)", "{number}"]
)
def test_the_text_is_never_syntax(folder, text):
    run(v="alpha beta")
    assert found(text) == []


def test_a_run_is_found_by_its_error_until_it_is_past_it(folder):
    folder.write("flow.yaml", "steps: [{id: a, module: file.read, inputs: {path: invoice.txt}}]")
    runner = TaskRunner("flow.yaml", store=True)
    run_id = runner.run({"who": "Ada"}).run_id
    assert found("invoice.txt") == found("ada", status="failed", file="flow.yaml") == [run_id]
    folder.write("invoice.txt", "")
    runner.resume(run_id)
    assert (found("invoice.txt"), found("ada")) == ([], [run_id])


def test_secrets_cannot_be_searched_for(folder, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "key-from-the-environment")
    flow = {
        "inputs": {"password": {"type": "string", "secret": True}, "note": "string"},
        "steps": [{"id": "a", "module": "set", "inputs": {"v": "${len(secrets.SERVICE_KEY)}"}}],
    }
    inputs = {"password": "correct-horse-battery", "note": "use key-from-the-environment"}
    run_id = TaskRunner(flow, store=True).run(inputs).run_id
    assert [found(text) for text in ("horse", "environment", "use ")] == [[], [], [run_id]]


def test_runs_are_paged_both_ways_and_cut_off_by_time(folder):
    early = [run(v="same") for _ in range(2)]
    moment = time.time()
    late = [run(v="same") for _ in range(3)]
    for text in ("", "same"):
        assert found(text, since=moment) == late[::-1]
        assert found(text, 2, before=late[1]) == [late[0], early[1]]
        assert found(text, 2, after=early[0]) == [late[0], early[1]]
    assert found(since=time.time()) == []


def test_a_stored_run_is_queued_until_a_step_starts(folder):
    prepared = TaskRunner(FLOW, REGISTRY, store=True).prepare()
    assert [(each.status, each.queued) for each in Store().runs(status="queued")] == [("running", True)]
    prepared.execute()
    assert found(status="queued") == []


def test_the_command_finds_runs_and_shows_their_cost(folder, tejun):
    folder.write(
        "spend.py",
        "from tejun import task\n@task\ndef spend(ctx):\n    ctx.record_usage('m', 1_000_000, 0)\n",
    )
    flow = {
        "tasks": ["spend.py"],
        "budget": {"prices": {"m": {"input": 2.5, "output": 1}}},
        "steps": [{"id": "a", "module": "spend"}],
    }
    folder.write("flow.json", json.dumps(flow))
    for name in ("acme", "other"):
        tejun("run", "flow.json", "-i", f"name={name}")
    today = datetime.date.today()
    [listed] = json.loads(tejun("runs", "--search", "ACME", "--since", today - datetime.timedelta(1), "--json").stdout)
    assert listed["cost"] == 2.5
    assert tejun("runs", "--since", "1h").stdout.count("2.5000") == 2
    assert "No such runs" in tejun("runs", "--since", today + datetime.timedelta(2)).stderr
    assert "such as 2026-03-01" in tejun("runs", "--since", "03/04/26").stderr
