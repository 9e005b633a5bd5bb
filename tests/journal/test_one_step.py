"""`until` and `reuse`: working on one step of a workflow."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tejun import Store, TaskRunner, WorkflowError

TASKS = """
from tejun import task

def note(text):
    with open("calls.txt", "a") as file:
        print(text, file=file)
    return {"text": text}

@task(idempotent=True)
def think(text: str) -> dict:
    return note(text)

@task(idempotent=False)
def send(text: str) -> dict:
    note(text)
    if text == "lost":
        raise ConnectionError("dropped")
    return {"text": text}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TEJUN_HOME", raising=False)
    Path("tasks.py").write_text(TASKS)


def step(name, text=None, module="think", **keys):
    return {"id": name, "module": module, "inputs": {"text": text or name}, **keys}


def runner(*steps, file="flow.json", **keys):
    Path(file).write_text(json.dumps({"tasks": "tasks.py", "steps": steps, **keys}))
    return TaskRunner(file, store=True)


def calls():
    """Those since it was last asked."""
    text = Path("calls.txt").read_text() if Path("calls.txt").exists() else ""
    Path("calls.txt").write_text("")
    return text.split()


def command(*words):
    return subprocess.run([sys.executable, "-m", "tejun", *words], capture_output=True, text=True)


def test_a_stopped_run_gives_the_steps_result_and_goes_on_when_resumed():
    flow = runner(step("a"), step("b"), step("c"), **{"finally": [step("tidy")]})
    result = flow.run(until="b")
    assert (result.status, result.outputs, calls()) == ("stopped", {"text": "b"}, ["a", "b"])
    assert Store().info("last").status == "stopped"
    assert (flow.resume(result.run_id).status, calls()) == ("succeeded", ["c", "tidy"])
    flow.run(until="a")
    assert Store().prune(0) == 2


@pytest.mark.parametrize(
    ("steps", "made", "outputs"),
    [
        ([step("b", "${item}", foreach=["x", "y"])], ["x", "y"], {"text": ["x", "y"]}),
        ([{"id": "each", "foreach": ["x", "y"], "steps": [step("b", "${item}"), step("c")]}], ["x"], {"text": "x"}),
        ([{"id": "both", "parallel": [step("b"), step("c", needs="b")]}], ["b"], {"text": "b"}),
        ([step("b", "n${index}", **{"while": "index < 2"})], ["n0", "n1"], {"text": "n1"}),
        ([step("b", **{"if": "false"})], [], {}),
        ([{"id": "pick", "if": "false", "then": [step("b")], "else": [step("c")]}], [], {}),
        ([step("a", on_success=[{"when": "1 < 2", "goto": "after"}]), step("b", on_success="after")], ["a"], {}),
    ],
)
def test_nothing_after_the_step_runs(steps, made, outputs):
    result = runner(*steps, step("after")).run(until="b")
    assert (result.status, calls(), result.outputs) == ("stopped", made, outputs)


def test_until_a_step_of_a_sub_workflow_or_of_finally():
    runner(step("a"), step("b"), file="sub.json")
    flow = runner({"id": "sub", "workflow": "sub.json"}, **{"finally": [step("tidy"), step("last")]})
    assert (flow.run(until="sub/a").status, calls()) == ("stopped", ["a"])
    assert (flow.run(until="tidy").status, calls()) == ("stopped", ["a", "b", "tidy"])
    with pytest.raises(WorkflowError, match='did you mean "tidy"'):
        flow.run(until="tidi")


def test_until_outlasts_an_approval_and_a_failure():
    ask = {"id": "ask", "module": "approval", "inputs": {"message": "Go?"}}
    flow = runner(ask, {"id": "b", "module": "fail", "on_failure": "continue"}, step("after"))
    result = flow.approve(flow.run(until="b").run_id)
    assert (result.status, result.error.step, calls()) == ("failed", "b", [])
    assert (runner(ask, step("b"), step("after")).resume(result.run_id).status, calls()) == ("stopped", ["b"])


def test_an_edit_pays_only_for_what_it_changes_and_the_new_run_stands_alone():
    first = step("a", "${initial_input.topic}")
    old = runner(first, step("b"), step("c"), step("post", module="send")).run({"topic": "tea"})
    flow = runner(first, step("b", "edited"), step("c"), step("post", module="send"))
    calls()
    trial = flow.run(reuse=old.run_id, until="b")
    assert (trial.reused, calls()) == (("a",), ["edited"])
    new = flow.run(reuse="last")
    assert (new.reused, calls()) == (("a", "b", "c", "post"), [])
    assert Store().prune(0, keep=1) == 2
    assert (flow.resume(new.run_id, from_step="c").status, calls()) == ("succeeded", ["c"])
    assert (flow.run({"topic": "rice"}, reuse="last").status, calls()) == ("succeeded", ["rice"])


def test_large_values_match_and_outlast_the_old_run():
    flow = runner(step("a", "x" * 50_000, outputs={"text": "long"}), step("b", "${long}"))
    flow.run()
    assert flow.run(reuse="last").reused == ("a", "b")
    Store().prune(0, keep=1)
    assert Store().attempts("last", "b")[0].outputs == {"text": "x" * 50_000}


def test_a_step_that_acts_does_so_only_for_what_is_new():
    flow = runner(step("post", "${item}", "send", foreach="${initial_input.names}"))
    flow.run({"names": ["a", "b"]})
    calls()
    flow.run({"names": ["new", "b", "a", "a"]}, reuse="last")
    assert calls() == ["new", "a"]


def test_a_step_that_acted_does_not_act_again_under_a_new_id():
    runner(step("post", "hello", "send")).run()
    assert runner(step("publish", "hello", "send")).run(reuse="last").reused == ("publish",)
    assert calls() == ["hello"]


def test_an_unknown_outcome_is_never_passed_over():
    flow = runner(step("post", "lost", "send"))
    flow.run()
    with pytest.raises(WorkflowError, match='"post" may have taken effect'):
        flow.run(reuse="last")
    runner(step("post", "lost", "send", on_failure="continue")).run()
    calls()
    flow = runner(step("post", "edited", "send"))
    result = flow.run(reuse="last")
    assert (result.needs_person, calls()) == (True, [])
    assert (flow.resume(result.run_id, from_step="post").status, calls()) == ("succeeded", ["edited"])


def test_an_approval_asks_again():
    flow = runner({"id": "ask", "module": "approval", "inputs": {"message": "Go?"}}, step("post", module="send"))
    flow.approve(flow.run().run_id)
    calls()
    result = flow.run(reuse="last")
    assert (result.status, flow.approve(result.run_id).status, calls()) == ("waiting", "succeeded", [])


def test_nothing_is_taken_from_another_workflow():
    other = runner(step("a"), file="other.json").run()
    with pytest.raises(WorkflowError, match="another workflow"):
        runner(step("a")).run(reuse=other.run_id)


def test_changed_files_and_python_are_not_reused():
    Path("prompt.txt").write_text("one")
    read = {"id": "read", "module": "file.read", "inputs": {"path": "prompt.txt"}, "outputs": {"content": "prompt"}}
    flow = runner(read, step("a", "${prompt}"), step("b"))
    flow.run().raise_for_status()
    Path("prompt.txt").write_text("two")
    assert flow.run(reuse="last").reused == ("b",)
    Path("tasks.py").write_text(TASKS + "# Edited.")
    assert flow.run(reuse="last").reused == ("read",)


def test_a_secret_input_is_given_again_and_counts_by_its_value():
    flow = runner(step("a", "pin-${initial_input.pin}"), step("b"), inputs={"pin": {"secret": True}})
    flow.run({"pin": "first-secret"})
    with pytest.raises(WorkflowError, match=r'"pin".*give it again'):
        flow.run(reuse="last")
    assert flow.run({"pin": "first-secret"}, reuse="last").reused == ("a", "b")
    assert flow.run({"pin": "other-secret"}, reuse="last").reused == ("b",)
    assert not any(b"-secret" in file.read_bytes() for file in Path(".tejun").iterdir())


def test_the_command_line():
    runner(step("a"), step("post", module="send"), step("c"))
    stopped = command("run", "flow.json", "--until", "post")
    assert (stopped.returncode, stopped.stdout) == (0, "text: post\n")
    assert "tejun resume" in stopped.stderr
    runner(step("a"), step("post", "edited", "send"), step("c"))
    said = command("run", "flow.json", "--reuse", "last").stderr
    assert "Reused 1 result: a" in said
    assert "acts again" in said
    assert (
        "cannot go with --temporal" in command("run", "flow.json", "--until", "a", "--temporal", "127.0.0.1:1").stderr
    )
    assert "cannot go with --no-store" in command("run", "flow.json", "--reuse", "last", "--no-store").stderr


def test_a_run_that_acted_stays_while_an_unfinished_run_reuses_it():
    flow = runner(step("a"), step("post", module="send"))
    old = flow.run()
    new = flow.run(reuse="last", until="a")
    calls()
    assert Store().prune(0, keep=1) == 0
    with pytest.raises(WorkflowError, match=f"is reused by {new.run_id}"):
        Store().delete(old.run_id)
    assert (flow.resume(new.run_id).status, calls()) == ("succeeded", [])
    Store().delete(old.run_id)
    flow.run(reuse="last", until="a")
    assert Store().prune(0) == 2


@pytest.mark.parametrize(("on_failure", "status"), [({}, "failed"), ({"on_failure": "continue"}, "stopped")])
def test_a_stop_does_not_hide_a_siblings_unknown_outcome(on_failure, status):
    branches = [step("post", "lost", "send", **on_failure), step("b")]
    result = runner({"id": "both", "parallel": branches, "fail_fast": False, "max_concurrency": 1}).run(until="b")
    assert (result.status, calls()) == (status, ["lost", "b"])
    assert Store().info("last").needs_person == (status == "failed")


def test_the_command_that_settles_a_step_asks_for_the_outputs_that_are_read():
    post = step("post", "lost", "send", foreach=[1], outputs={"text": "sent"})
    runner(post, step("after", "${steps.post.outputs.id}"))
    advice = """--done 'post[0]' --outputs '{"text": ..., "id": ...}'\n"""
    assert advice in command("run", "flow.json").stderr
    assert advice in command("show", "last").stdout
