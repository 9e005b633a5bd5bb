"""What a resume repeats, and what it does not."""

import threading
import time

import pytest

from tejun import Answer, PermanentError, RunStateError, ServiceRegistry, Store, TaskRunner, WorkflowError


class World:
    """Runs flow.yaml with a task `do` that notes each call, and fails for the names in `broken`."""

    def __init__(self, folder):
        self.folder, self.calls, self.broken, self.warnings = folder, [], {}, []
        self.registry = ServiceRegistry()
        self.registry.register_module("do", self.do)
        self.registry.register_module("open", lambda: self.do("open") and threading.Lock())

    def do(self, name, ctx=None, value=None):
        self.calls.append(name)
        if name in self.broken:
            raise self.broken[name](f"{name} broke")
        return {"value": name if value is None else value}

    def runner(self, **options):
        self.calls.clear()

        def listen(event):
            if event.kind == "warning":
                self.warnings.append(event.data["message"])

        return TaskRunner("flow.yaml", self.registry, store=True, on_event=listen, **options)

    def run(self, flow, broken=(), error=ValueError, inputs=None):
        self.folder.write("flow.yaml", flow)
        self.broken = dict.fromkeys(broken, error)
        return self.runner().run(inputs)

    def resume(self, **options):
        self.broken = {}
        return self.runner().resume("last", **options)


@pytest.fixture
def world(folder):
    return World(folder)


def do(name, more=""):
    return f"{{id: {name}, module: do, inputs: {{name: {name}}}, {more}}}"


def steps(*listed):
    return f"steps: [{', '.join(listed)}]\n"


def test_a_failed_run_restarts_at_the_failure_and_forgets_handler_and_finally(world):
    flow = steps(do("a"), do("b", "on_failure: sorry, retries: 1, retry_delay_seconds: 0"), do("c"), do("sorry"))
    first = world.run(flow + f"finally: [{do('tidy')}]", ["b"])
    assert world.calls == ["a", "b", "b", "sorry", "tidy"]
    result = world.resume()
    assert (result.status, result.run_id, world.calls) == ("succeeded", first.run_id, ["b", "c", "tidy"])
    assert "last_error_message" not in result
    assert [(step.id, step.attempts) for step in result.steps] == [("a", 1), ("b", 1), ("c", 1), ("tidy", 1)]
    assert "may have removed things" in world.warnings[0]
    with pytest.raises(RunStateError, match="is over"):
        world.resume()


def test_a_failure_in_finally_restarts_there(world):
    world.run(steps(do("a")) + f"finally: [{do('x')}, {do('y')}]", ["x"])
    assert (world.resume().status, world.calls) == ("succeeded", ["x", "y"])


def test_an_earlier_handled_failure_is_replayed(world):
    world.run(steps(do("optional", "on_failure: continue"), do("b")), ["optional", "b"])
    assert (world.resume()["last_error_message"], world.calls) == ("optional broke", ["b"])


def test_but_not_one_that_left_the_needed_value_unset(world):
    reader = "{id: c, module: do, inputs: {name: '${picture}'}}"
    assert world.run(steps(do("a", "on_failure: continue, outputs: {value: picture}"), do("b"), reader), ["a"]).error
    assert (world.resume().status, world.calls) == ("succeeded", ["a", "a"])


def test_nor_those_that_used_up_max_visits(world):
    result = world.run(
        steps(do("first", "on_failure: continue"), do("poll", "on_failure: poll, max_visits: 2")), ["first", "poll"]
    )
    assert "max_visits" in result.error.message
    assert (world.resume().status, world.calls) == ("succeeded", ["poll"])


def test_inside_a_loop_in_a_sub_workflow_only_the_rest_runs(world):
    body = "{id: one, module: do, inputs: {name: '${item}1'}}, {id: two, module: do, inputs: {name: '${item}2'}}"
    each = f"{{id: each, foreach: [p, q, r], steps: [{body}]}}"
    world.folder.write("sub.yaml", steps(each) + f"finally: [{do('tidy')}]")
    world.run(steps(do("a"), "{id: sub, workflow: sub.yaml}"), ["q2"])
    assert (world.resume().status, world.calls) == ("succeeded", ["q2", "r1", "r2", "tidy"])
    world.resume(from_step="sub/each[2]/two")
    assert world.calls == ["r2", "tidy"]
    world.resume(from_step="sub/each[1]")
    assert world.calls == ["q1", "q2", "r1", "r2", "tidy"]


def test_every_failed_branch_and_element_is_tried_again(world):
    each = "{id: each, foreach: [p, q, r], max_item_failures: 1, module: do, inputs: {name: '${item}'}}"
    world.run(f"steps: [{{id: all, fail_fast: false, parallel: [{do('a')}, {do('b')}, {each}]}}]", ["a", "p", "r"])
    assert (world.resume().status, sorted(world.calls)) == ("succeeded", ["a", "p", "r"])


def test_after_an_edit_only_steps_with_other_inputs_repeat(world):
    flow = """
        steps:
          - {id: a, module: do, inputs: {name: a, value: 1}, outputs: {value: x}}
          - {id: b, module: do, inputs: {name: b}}
          - {id: c, module: do, inputs: {name: c, value: "${x}"}}
          - {id: d, module: do, inputs: {name: d}}
    """
    world.run(flow, ["d"])
    world.folder.write("flow.yaml", flow.replace("value: 1", "value: 2").replace("id: b,", "id: b, retries: 1,"))
    assert (world.resume()["x"], world.calls) == (2, ["a", "c", "d"])


def test_pinned_ignores_edits_to_any_file(world):
    world.folder.write("sub.yaml", steps(do("inner")))
    world.run(steps(do("a"), "{id: sub, workflow: sub.yaml}"), ["a"])
    world.folder.write("sub.yaml", steps(do("edited")))
    world.resume(pinned=True)
    assert world.calls == ["a", "inner"]


def test_from_forgets_a_step_or_block_and_all_after_it(world):
    world.run(steps(do("a"), f"{{id: group, steps: [{do('b')}]}}", do("c")))
    world.resume(from_step="group")
    assert world.calls == ["b", "c"]
    with pytest.raises(WorkflowError, match='did you mean "group"'):
        world.resume(from_step="grop")


def test_a_step_that_must_not_repeat_keeps_its_success_unless_named(world):
    flow = steps(do("a"), do("send", "idempotent: false"), do("c"))
    world.run(flow, ["c"])
    world.folder.write("flow.yaml", flow.replace("name: send", "name: edited"))
    world.resume(from_step="a")
    assert world.calls == ["a", "c"]
    world.resume(from_step="send")
    assert world.calls == ["edited", "c"]


def test_an_unknown_outcome_stands_until_the_step_is_named(world):
    world.run(steps(do("send", "idempotent: false")), ["send"])
    assert "resume with --from send" in str(world.resume().error)
    assert world.calls == []
    assert (world.resume(from_step="send").status, world.calls) == ("succeeded", ["send"])


def test_a_permanent_error_says_that_nothing_took_effect(world):
    world.run(steps(do("send", "idempotent: false")), ["send"], PermanentError)
    assert (world.resume().status, world.calls) == ("succeeded", ["send"])


def test_a_handler_that_has_acted_needs_from(world):
    world.run(steps(do("a", "on_failure: refund"), do("refund", "idempotent: false")), ["a"])
    with pytest.raises(WorkflowError, match="`from_step`: a"):
        world.resume()
    assert Store().info("last").status == "failed"
    assert (world.resume(from_step="a").status, world.calls) == ("succeeded", ["a"])


def test_a_cancelled_run_goes_on_and_tidies_up_again(world):
    world.folder.write("flow.yaml", steps(do("a"), "{id: stop, module: stop}", do("b")) + f"finally: [{do('tidy')}]")
    world.registry.register_module("stop", lambda: run.cancel())
    run = world.runner().prepare()
    assert (run.execute().status, world.calls) == ("cancelled", ["a", "tidy"])
    assert (world.resume().status, world.calls) == ("succeeded", ["b", "tidy"])


def test_rotating_a_secret_repeats_only_the_step_that_returned_it_and_env_stays_as_it_was(world, monkeypatch):
    flow = """
        steps:
          - {id: a, module: do, inputs: {name: "${env.STAGE}", value: "Bearer ${secrets.KEY}"}, outputs: {value: auth}}
          - {id: b, module: do, inputs: {name: b, value: "${auth}"}}
          - {id: c, module: do, inputs: {name: c}}
    """
    monkeypatch.setenv("KEY", "old-key")
    monkeypatch.setenv("STAGE", "dev")
    world.run(flow, ["c"])
    monkeypatch.delenv("KEY")
    with pytest.raises(WorkflowError, match="the secret KEY, which is not set"):
        world.resume()
    monkeypatch.setenv("KEY", "new-key")
    monkeypatch.setenv("STAGE", "prod")
    assert (world.resume()["auth"], world.calls) == ("Bearer new-key", ["dev", "c"])


def test_a_secret_that_is_also_a_word_of_the_file_leaves_the_stored_copy_whole(world, monkeypatch):
    monkeypatch.setenv("ROLE", "admin")
    world.run(
        steps("{id: a, module: do, inputs: {name: '${secrets.ROLE}'}}", "{id: ok, module: approval}", do("admin"))
    )
    monkeypatch.setenv("ROLE", "guest")
    assert (world.runner().approve("last").status, world.calls) == ("succeeded", ["admin"])


def test_data_paths_stay_relative_to_where_the_run_started(world, monkeypatch):
    world.run(steps(do("a"), "{id: b, module: file.write, inputs: {path: out.txt, content: hi}}"), ["a"])
    world.broken = {}
    monkeypatch.chdir(world.folder.write("elsewhere/x", "").parent)
    TaskRunner.of_run("last", world.folder / ".tejun", registry=world.registry).resume("last")
    assert (world.folder / "out.txt").read_text() == "hi"


def test_a_result_that_cannot_be_stored_is_made_again_and_cannot_be_parked(world):
    flow = steps("{id: lock, module: open, outputs: {result: lock}}", do("b"))
    world.run(flow, ["b"])
    assert (world.resume().status, world.calls) == ("succeeded", ["open", "b"])
    error = world.run(flow.replace(do("b"), "{id: ok, module: approval}")).error
    assert '"lock" has run, and its output "result" holds a value of type lock' in error.message


APPROVAL = steps(do("a"), "{id: ok, module: approval, inputs: {message: Ship it}, outputs: {by: by}}", do("b"))


def test_an_approval_parks_the_run_and_its_answer_brings_it_back(world):
    parked = world.run(APPROVAL + f"finally: [{do('tidy')}]")
    assert (parked.status, parked.waiting[0].message, world.calls) == ("waiting", "Ship it", ["a"])
    assert world.resume().status == "waiting"
    world.folder.write("flow.yaml", APPROVAL.replace("name: b", "name: sneaked"))
    assert (world.runner().approve(parked.run_id, by="ops")["by"], world.calls) == ("ops", ["b", "tidy"])


def test_a_rejection_fails_the_step_and_resume_asks_again(world):
    world.run(APPROVAL)
    assert world.runner().approve("last", reject=True, comment="not today").error.message == "rejected: not today"
    assert world.resume().status == "waiting"
    assert world.runner(ask=lambda step, message: Answer(True, "me")).resume("last")["by"] == "me"


def test_an_answer_after_the_deadline_is_too_late(world):
    world.run(APPROVAL.replace("id: ok,", "id: ok, timeout_seconds: 0.5, retries: 2,"))
    time.sleep(0.5)
    assert [run.status for run in Store().overdue()] == ["waiting"]
    assert world.runner().approve("last").error.type == "TimeoutError"
    assert "too late" in world.warnings[0]


def test_two_approvals_must_be_named_and_each_is_answered_once(world):
    world.run("steps: [{id: both, parallel: [{id: legal, module: approval}, {id: cfo, module: approval}]}]")
    with pytest.raises(RunStateError, match="`step`: legal, cfo"):
        world.runner().approve("last")
    assert world.runner().approve("last", step="cfo").status == "waiting"
    with pytest.raises(RunStateError, match='not waiting for an answer to "cfo"'):
        world.runner().approve("last", step="cfo", reject=True)
    assert world.runner().approve("last").status == "succeeded"


def test_all_elements_that_may_run_at_once_ask_in_order(world):
    result = world.run("steps: [{id: each, foreach: [a, b, c], max_concurrency: 2, module: approval}]")
    assert [question.path for question in result.waiting] == ["each[0]", "each[1]", "each[2]"]
    assert [question.path for question in world.runner().approve("last", step="each[1]").waiting] == [
        "each[0]",
        "each[2]",
    ]


def test_an_approval_beside_a_failed_branch_is_dropped(world):
    late = "{id: late, steps: [{id: nap, module: sleep, inputs: {seconds: 0.3}}, {id: bad, module: fail}]}"
    block = f"{{id: both, on_failure: continue, parallel: [{{id: first, module: approval}}, {late}]}}"
    result = world.run(steps(block, "{id: second, module: approval}"))
    assert [question.step for question in result.waiting] == ["second"]
    assert {step.id: step.status for step in result.steps}["first"] == "cancelled"
    assert world.runner().approve("last").status == "succeeded"


def test_cancelling_a_parked_run_runs_finally(world):
    world.run(APPROVAL + f"finally: [{do('tidy')}]")
    assert (world.runner().cancel("last").status, world.calls) == ("cancelled", ["tidy"])


def test_without_a_journal_an_approval_says_what_it_needs():
    assert "store=True" in TaskRunner({"steps": [{"id": "ok", "module": "approval"}]}).run().error.message


def test_a_resumed_block_lasts_as_long_as_the_steps_in_it(world):
    first = world.run(steps(f"{{id: each, foreach: [1, 2], steps: [{do('a')}]}}", do("b")), ["b"])
    block, inner, _ = world.resume().all_steps
    assert block.started_at == inner.started_at < first.steps[-1].started_at
    assert block.seconds == pytest.approx(inner.seconds, abs=1e-6)


def test_a_step_that_did_take_effect_is_passed_over_by_an_edit(world):
    failed = world.run(steps(do("send", "idempotent: false"), do("b")), ["send"])
    assert "resume with --done send" in str(failed.error)
    world.folder.write("flow.yaml", steps(do("send", "idempotent: false, if: false"), do("b")))
    assert (world.resume().status, world.calls) == ("succeeded", ["b"])


def test_a_long_run_shows_the_step_that_it_is_blocked_in(folder):
    def look():
        while (shown := Store().result("last").steps)[-1].id != "look":
            time.sleep(0.05)
        return {"shown": [(step.id, step.status) for step in shown]}

    registry = ServiceRegistry()
    registry.register_module("look", look)
    quick = [{"id": f"s{n}", "module": "set"} for n in range(150)]
    last = {"id": "look", "module": "look", "outputs": {"shown": "shown"}}
    result = TaskRunner({"steps": [*quick, last]}, registry, store=True).run()
    assert result["shown"] == [(step["id"], "succeeded") for step in quick] + [("look", "running")]
    assert Store().result("last").to_dict()["steps"] == result.to_dict()["steps"]


def sending(names, extra="", text="${item}"):
    return steps(
        f"{{id: send, foreach: {names}, module: do, idempotent: false, inputs: {{name: '${{item}}', value: '{text}'}},"
        f" {extra}}}"
    )


@pytest.mark.parametrize("changed", ["[a, c, e, f]", "[new, a, c]", "[a, c]"])
@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_reordered_list_is_refused_under_a_step_that_must_not_repeat(world, folder, changed, concurrency):
    extra = f"max_concurrency: {concurrency}, max_item_failures: 1"
    world.run(sending("[a, bad, c, e, worse]", extra), ["bad", "worse"], PermanentError)
    folder.write("flow.yaml", sending(changed, extra))
    assert "the list has changed" in world.resume().error.message
    assert not {"a", "c", "e"} & set(world.calls)


def test_a_list_may_be_mended_in_place_or_grow_and_the_step_edited(world, folder):
    world.run(sending("[a, bad, c]"), ["bad"], PermanentError)
    folder.write("flow.yaml", sending("[a, good, c, a]", text="Dear ${item}"))
    assert (world.resume().status, world.calls) == ("succeeded", ["good", "c", "a"])


def test_a_step_that_must_not_repeat_does_not_run_again_under_a_new_id(world, folder):
    world.run(steps(do("pay", "idempotent: false"), do("b")), ["b"])
    folder.write("flow.yaml", steps(do("charge", "idempotent: false"), do("b")))
    with pytest.raises(WorkflowError, match="if it was renamed"):
        world.resume()
    folder.write("flow.yaml", steps(do("b")))
    assert (world.resume().status, world.calls) == ("succeeded", ["b"])


def test_a_required_input_added_since_is_refused(world, folder):
    world.run(steps(do("a")), ["a"])
    folder.write("flow.yaml", steps(do("a")) + "inputs: {who: string}")
    with pytest.raises(WorkflowError, match='began without the input "who"'):
        world.resume()


def test_a_run_that_waits_in_finally_can_be_cancelled(world):
    assert world.run(steps(do("a")) + f"finally: [{{id: ask, module: approval}}, {do('tidy')}]").status == "waiting"
    assert "was cancelled" in world.runner().cancel("last").error.message
    assert world.calls == ["tidy"]


def test_projects_that_share_a_journal_do_not_share_what_their_files_hold(folder, monkeypatch):
    flow = {"steps": [{"id": "a", "module": "file.read", "cache": True, "inputs": {"path": "note.txt"}}]}
    flow["outputs"] = {"text": "${steps.a.outputs.content}"}
    for name in ("one", "two"):
        (folder / name).mkdir()
        (folder / name / "note.txt").write_text(name)
        monkeypatch.chdir(folder / name)
        assert TaskRunner(flow, store=folder / "home").run().outputs == {"text": name}
