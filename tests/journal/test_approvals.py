"""What an answer covers, which question it is for, and what runs while it is awaited."""

import json
import re
import shlex
import sqlite3
from contextlib import closing

import pytest

from tejun import Answer, BadAnswer, RunStateError, ServiceRegistry, TaskRunner, check_workflow

ASK = "{id: review, module: approval}"
STOP = "{id: stop, module: fail}"


def say(expression, more=""):
    return f'{{id: say, module: log, inputs: {{message: "${{{expression}}}"}}{more}}}'


def write(value="1"):
    return f"{{id: write, module: set, inputs: {{draft: {value}}}}}"


def flow(*steps, top=""):
    return f"{top}\nsteps: [{', '.join(steps)}]\n"


def approved_and_failed(folder, text):
    folder.write("flow.yaml", text)
    runner = TaskRunner("flow.yaml", store=True)
    result = runner.run()
    while result.waiting:
        result = runner.approve(result.run_id, question=result.waiting[0].id)
    assert result.error.step.endswith("stop")
    return runner, result.run_id


def forget_questions():
    """Leave the journal as format 1 has it."""
    with closing(sqlite3.connect(".tejun/journal.db")) as database, database:
        database.execute("UPDATE attempts SET outcome = json_remove(outcome, '$.question')")


# Each has `X` where an edit changes 1 to 2, and the value that this makes the approval ask about again.
EDITS = {
    "variable": (flow(ASK, STOP, say("a"), top="variables: {a: X}"), "a"),
    "result of a step": (flow(write("X"), ASK, STOP, say("steps.write.outputs.draft")), "steps.write.outputs.draft"),
    "part of a value": (flow(write("{a: X, b: 0}"), ASK, STOP, say("draft.a")), "draft.a"),
    "condition": (flow(write("X"), ASK, STOP, say("0", ", if: draft > 0")), "draft"),
    "after the block": (flow(write("X"), f"{{id: b, steps: [{ASK}]}}", STOP, say("draft")), "draft"),
    "after the branches": (flow(write("X"), f"{{id: b, parallel: [{ASK}]}}", STOP, say("draft")), "draft"),
    "dependent branch": (
        flow(write("X"), f"{{id: b, parallel: [{ASK}, {say('draft', ', needs: review')}]}}", STOP),
        "draft",
    ),
    "element": (flow(f"{{id: e, foreach: [X], steps: [{ASK}, {say('item')}]}}", STOP), "item"),
    "handed on by a loop": (
        flow(f"{{id: e, foreach: [0], steps: [{write('X')}, {ASK}]}}", STOP, say("steps.e.outputs.draft")),
        "draft",
    ),
    "after a loop of approvals": (
        flow(write("X"), "{id: e, foreach: [0], module: approval}", STOP, say("draft")),
        "draft",
    ),
    "in the caller": (flow(write("X"), "{id: call, workflow: ask.yaml}", STOP, say("draft")), "draft"),
    "passed to a callee": (
        flow(write("X"), ASK, STOP, '{id: c, workflow: ask.yaml, inputs: {n: "${draft}"}}'),
        "draft",
    ),
    "finally": (flow(write("X"), ASK, STOP, top=f"finally: [{say('draft')}]"), "draft"),
    "outputs": (flow(write("X"), ASK, STOP, top='outputs: {it: "${draft}"}'), "draft"),
    "set anew only sometimes": (
        flow(write("X"), ASK, "{id: w, if: false, module: set, inputs: {draft: 0}}", STOP, say("draft")),
        "draft",
    ),
    "read by nothing": (flow(write("X"), ASK, STOP), None),
    "read only before": (flow(write("X"), say("draft"), ASK, STOP), None),
    "another part": (flow(write("{a: 0, b: X}"), ASK, STOP, say("draft.a")), None),
    "set anew": (flow(write("X"), ASK, "{id: w, module: set, inputs: {draft: 0}}", STOP, say("draft")), None),
    "made after": (flow(ASK, write("X"), STOP, say("steps.write.outputs.draft")), None),
    "same result": (flow(write('"${min(X, 1)}"'), ASK, STOP, say("draft")), None),
    "unrelated branch": (flow(write("X"), f"{{id: b, parallel: [{ASK}, {say('draft')}]}}", STOP), None),
}


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_asks_again_only_if_it_changes_what_later_steps_read(folder, edit, is_format_1):
    text, changed = EDITS[edit]
    folder.write("ask.yaml", flow(ASK))
    runner, run_id = approved_and_failed(folder, text.replace("X", "1"))
    if is_format_1:
        forget_questions()
    assert runner.resume(run_id).status == "failed"
    folder.write("flow.yaml", text.replace("X", "2"))
    reasons = [question.reason for question in runner.resume(run_id).waiting]
    assert reasons == ([f"`{changed}` has changed"] if changed else [])


@pytest.mark.parametrize(
    ("reads", "reason"),
    [
        ("other", "a later step now reads `other`"),
        ("env.TARGET", "a later step now reads `env.TARGET`"),
        ("initial_input.n", "a later step now reads `initial_input.n`"),
        ("draft.a", None),
        ("secrets.KEY", None),
        ("0", None),
    ],
)
def test_an_edit_that_reads_an_unapproved_value_asks_again(folder, monkeypatch, reads, reason):
    monkeypatch.setenv("TARGET", "production")
    monkeypatch.setenv("KEY", "a-secret-key")
    top = "inputs: {n: {default: 1}}\nvariables: {draft: {a: 1}, other: 2}"
    runner, run_id = approved_and_failed(folder, flow(ASK, STOP, say("draft"), top=top))
    folder.write("flow.yaml", flow(ASK, STOP, say(reads), top=top))
    assert [question.reason for question in runner.resume(run_id).waiting] == ([reason] if reason else [])


def test_an_answer_does_not_pass_to_a_value_that_replay_makes_anew(folder):
    drafts, registry = iter("ab"), ServiceRegistry()
    registry.register_module("draft", lambda: {"text": next(drafts) * 1000})
    folder.write(
        "flow.yaml", flow("{id: write, module: draft, idempotent: true, outputs: {text: text}}", ASK, say("text"))
    )
    runner = TaskRunner("flow.yaml", registry, store=True)
    parked = runner.run()
    with closing(sqlite3.connect(".tejun/journal.db")) as database, database:
        database.execute("DELETE FROM blobs WHERE content LIKE '\"aaa%'")
    [again] = runner.approve(parked.run_id).waiting
    assert (again.reason, again.id != parked.waiting[0].id) == ("`text` has changed", True)


def test_a_question_keeps_its_id_until_it_is_about_other_values(folder):
    folder.write("flow.yaml", flow(write("1"), ASK, say("draft")))
    runner = TaskRunner("flow.yaml", store=True)
    parked = runner.run()
    assert runner.resume(parked.run_id).waiting == parked.waiting
    folder.write("flow.yaml", flow(write("2"), ASK, say("draft")))
    [anew] = runner.resume(parked.run_id).waiting
    assert runner.resume(parked.run_id).waiting == (anew,)
    with pytest.raises(RunStateError, match=f"is not open.*replaced.*question {anew.id}"):
        runner.approve(parked.run_id, question=parked.waiting[0].id)
    assert runner.approve(parked.run_id, question=anew.id).status == "succeeded"


def test_the_printed_command_answers_one_question_however_often_it_is_typed(folder, tejun):
    message = "start " + "long\\n" * 5000 + "end"
    folder.write("flow.yaml", flow(f'{{id: a, module: approval, inputs: {{message: "{message}"}}}}', ASK))
    said = tejun("run", "flow.yaml").stderr
    assert said.count("long\n") >= 5000
    assert tejun("show", "last").stdout.count("long\n") >= 5000
    command = shlex.split(re.search("tejun (approve.*)", said)[1])
    assert tejun(*command).returncode == 3
    again = tejun(*command)
    assert (again.returncode, "is already approved" in again.stderr) == (2, True)


def test_an_answer_to_the_first_draft_does_not_publish_the_second(folder):
    review = "{id: review, module: approval, on_failure: write}"
    folder.write("flow.yaml", flow(write(), review, say("draft")))
    runner = TaskRunner("flow.yaml", store=True)
    first = runner.run()
    runner.approve(first.run_id, reject=True, by="ada")
    with pytest.raises(RunStateError, match=r"is closed \(rejected by ada\)"):
        runner.approve(first.run_id, question=first.waiting[0].id)
    with pytest.raises(RunStateError, match="review@2"):
        runner.approve(first.run_id, step="review")
    assert runner.approve(first.run_id, step="review@2").status == "succeeded"


@pytest.mark.parametrize(("limit", "done"), [(2, 18), (1, 0)])
def test_elements_run_past_those_that_wait_unless_they_run_in_order(folder, limit, done):
    sent, registry = [], ServiceRegistry()
    registry.register_module("send", lambda n: sent.append(n))
    body = (
        '{id: ok, if: index < 2, module: approval}, {id: do, module: send, idempotent: false, inputs: {n: "${index}"}}'
    )
    folder.write("flow.yaml", flow(f"{{id: e, foreach: {[7] * 20}, max_concurrency: {limit}, steps: [{body}]}}"))
    runner = TaskRunner("flow.yaml", registry, store=True)
    result = runner.run()
    assert len(sent) == done
    while result.waiting:
        result = runner.approve(result.run_id, question=result.waiting[0].id)
    assert (result.status, sorted(sent)) == ("succeeded", list(range(20)))


FORM = """
variables: {draft: "Dear Ada,\\nhello"}
steps:
  - id: review
    module: approval
    inputs:
      show: {letter: "${draft}"}
      fields: {text: {default: "${draft}"}, copies: integer}
      choices: [send, keep]
    outputs: {values: values, choice: choice}
outputs: {values: "${values}", choice: "${choice}"}
"""


def test_bad_values_leave_the_question_open_and_good_ones_are_recorded_as_a_test(folder, tejun):
    folder.write("flow.yaml", FORM)
    said = tejun("run", "flow.yaml").stderr
    assert re.search(r"letter:\n +Dear Ada,\n +hello", said)
    assert re.search(r"(?s)-i NAME=VALUE.*--question \w+ --choice keep", said)
    refused = tejun("approve", "last", "-i", "copies=many", "-i", "txet=", "--choice", "burn")
    assert refused.returncode == 2
    for problem in ('"copies" must be', 'did you mean "text"', "one of send, keep"):
        assert problem in refused.stderr
    done = tejun("approve", "last", "-i", "copies=2", "-i", "text=1.10", "--choice", "send", "--json")
    assert json.loads(done.stdout)["outputs"] == {"values": {"text": "1.10", "copies": 2}, "choice": "send"}
    folder.write("flow.test.yaml", tejun("record", "last").stdout)
    assert tejun("test").returncode == 0


def test_python_gives_values_to_a_parked_run_or_on_the_spot(folder):
    folder.write("flow.yaml", FORM)
    runner = TaskRunner("flow.yaml", store=True)
    run_id = runner.run().run_id
    with pytest.raises(BadAnswer) as refusal:
        runner.approve(run_id, choice="send")
    assert refusal.value.fields == {"copies": "is required"}
    expected = {"values": {"text": "Dear Ada,\nhello", "copies": 1}, "choice": "send"}
    assert runner.approve(run_id, values={"copies": 1}, choice="send").outputs == expected

    def ask(step, message, question):
        return Answer(True, values={"copies": 1}, choice=question.choices[0])

    assert TaskRunner("flow.yaml", ask=ask).run().outputs == expected


def test_a_bad_answer_on_the_spot_leaves_the_question_open(folder):
    folder.write("flow.yaml", FORM)
    runner = TaskRunner("flow.yaml", store=True, ask=lambda step, message: Answer(True))
    result = runner.run()
    assert result.status == "waiting"
    assert '"copies" is required' in runner.store.logs(result.run_id)[0].message


def test_from_a_later_step_keeps_the_answer_and_from_an_earlier_one_asks(folder):
    runner, run_id = approved_and_failed(folder, flow(write(), ASK, say("draft"), STOP))
    assert runner.resume(run_id, from_step="say").status == "failed"
    events = []
    result = TaskRunner("flow.yaml", store=True, on_event=events.append).resume(run_id, from_step="write")
    [warning] = [event.data["message"] for event in events if event.kind == "warning"]
    assert (result.status, warning) == ("waiting", '"review" asks again, as the run goes back to before its answer')


def test_a_mock_gets_defaults_and_must_fit(folder, tejun):
    folder.write("flow.yaml", FORM)
    case = """
        workflow: flow.yaml
        tests:
          - name: sends
            mocks: {review: {outputs: {values: {copies: 1}, choice: CHOICE}}}
            expect: {outputs: {values: {text: "Dear Ada,\\nhello", copies: 1}}}
    """
    folder.write("flow.test.yaml", case.replace("CHOICE", "send"))
    assert tejun("test").returncode == 0
    folder.write("flow.test.yaml", case.replace("CHOICE", "burn"))
    assert "one of send, keep" in tejun("test").stdout


@pytest.mark.parametrize(
    ("inputs", "problem"),
    [
        ("fields: {n: intger}", 'the field "n" needs a type'),
        ('fields: {n: {defualt: "${1}"}}', 'did you mean "default"'),
        ("fields: {n: {type: integer, default: x}}", "has a default"),
        ("choices: []", "something to choose"),
    ],
)
def test_check_finds_a_bad_declaration(folder, inputs, problem):
    folder.write("flow.yaml", flow(f"{{id: review, module: approval, inputs: {{{inputs}}}}}"))
    [finding] = check_workflow("flow.yaml")
    assert problem in finding.message


def test_a_secret_is_masked_where_it_is_shown_and_refused_as_a_default(folder, monkeypatch):
    monkeypatch.setenv("KEY", "a-secret-key")
    folder.write("flow.yaml", flow('{id: a, module: approval, inputs: {show: {key: "${secrets.KEY}"}}}'))
    assert TaskRunner("flow.yaml", store=True).run().waiting[0].show == {"key": "***"}
    folder.write("flow.yaml", flow('{id: a, module: approval, inputs: {fields: {key: {default: "${secrets.KEY}"}}}}'))
    assert "holds a secret" in TaskRunner("flow.yaml", store=True).run().error.message
