import re

import pytest
from support.one_step import wait_until
from support.terminal import Terminal

from tejun.language import display_width

TASKS = """
    import os, subprocess, sys, time
    from tejun import task

    def wait_for(path):
        while not os.path.exists(path):
            time.sleep(0.01)

    @task
    def chatty():
        wait_for("go")
        for n in range(3):
            print("line", n)
            time.sleep(0.11)
        subprocess.run([sys.executable, "-c", "print('from a child')"])
        print("unfinished", end="", flush=True)

    @task
    def element(n: int):
        if n == 6:
            wait_for("go")
        if n == 2:
            raise ValueError("bad element")
"""
APPROVAL = """
    steps:
      - {id: review, module: approval, inputs: {message: Publish it?}, outputs: {comment: comment}}
    outputs: {comment: "${comment}"}
"""


@pytest.fixture
def terminal(folder):
    def start(workflow, *options, **how):
        folder.write("flow.yaml", workflow)
        folder.write("tasks.py", TASKS)
        return Terminal("run", "flow.yaml", "--tasks", "tasks.py", *options, **how)

    return start


def test_what_tasks_print_scrolls_above_the_live_rows(terminal, folder):
    with terminal("steps: [{id: talk, module: chatty}]") as session:
        session.wait_for(r"talk +\d+ s")
        folder.write("go", "")
        assert session.finish() == 0
    lines = session.screen.splitlines()
    assert lines[1:6] == ["line 0", "line 1", "line 2", "from a child", "unfinished"]
    assert lines[6].startswith("✓ talk")


def test_a_retry_counts_down_and_ctrl_c_cancels(terminal):
    with terminal("steps: [{id: a, module: element, inputs: {n: 2}, retries: 2, retry_delay_seconds: 50}]") as session:
        session.wait_for(r"attempt 2/3 in \d+ s")
        first = re.search(r"in (\d+) s", session.screen)[1]
        session.wait_for(rf"attempt 2/3 in (?!{first})\d+ s")
        session.type("\x03")
        assert session.finish() == 130
    assert "attempt 1/3 failed with ValueError: bad element" in session.screen
    assert "attempt 2/3" not in session.screen


def test_a_loop_has_a_bar_with_failures_and_time_left(terminal, folder):
    workflow = """
        steps:
          - {id: each, module: element, foreach: "${range(10)}", max_item_failures: 1, inputs: {n: "${item}"}}
    """
    with terminal(workflow) as session:
        session.wait_for(r"━{12}─{8} 6/10, 1 failed, about \d+ s left")
        folder.write("go", "")
        assert session.finish() == 0
    assert "━" not in session.screen
    assert "10/10, 1 failed" in session.screen


@pytest.mark.parametrize(("env", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour(terminal, env, is_coloured):
    with terminal("steps: [{id: a, module: set}]", env=env) as session:
        assert session.finish() == 0
    assert bool(re.search(r"\x1b\[\d+m", session.raw)) == is_coloured


def test_japanese_lines_up(terminal):
    with terminal("steps: [{id: 記事を書く, module: set}, {id: post, module: set}]") as session:
        assert session.finish() == 0
    starts = [display_width(text) for text in re.findall(r"(?m)^(✓ \S+ +)\d", session.screen)]
    assert starts == [14, 14]


@pytest.mark.parametrize(
    ("keys", "code", "text"),
    [
        ("Y 良いです\n", 0, "comment: 良いです"),
        ("no, too long\n", 1, ": too long"),
        ("ｙ\u3000はい\n", 0, "comment: はい"),
        ("later\n", 3, "tejun approve"),
        ("\x04", 3, "tejun approve"),
        ("\x03", 130, "Run cancelled"),
    ],
)
def test_an_approval_is_asked_on_the_spot(terminal, keys, code, text):
    with terminal(APPROVAL) as session:
        session.wait_for(r"Publish it\?\n.*Approve\?")
        session.type("\n")
        session.wait_for(r"(?s)Approve\?.*Approve\?")
        session.type(keys)
        assert session.finish() == code
    assert text in session.screen


def test_an_approval_asks_for_its_fields_and_choice(terminal):
    workflow = """
        steps:
          - id: review
            module: approval
            inputs: {show: {topic: snow}, fields: {copies: integer, title: {default: Hello}}, choices: [send, keep]}
        outputs: {got: "${[steps.review.outputs.values, steps.review.outputs.choice]}"}
    """
    dialogue = {r"(?s)topic: snow.*Approve\?": "y", r"copies \(": "x", r"(?s)must be.*copies \(": "2", r"title \(E": ""}
    with terminal(workflow) as session:
        for prompt, line in (dialogue | {"Choose": "keep"}).items():
            session.wait_for(prompt)
            session.type(line + "\n")
        assert session.finish() == 0
    assert '[{"copies": 2, "title": "Hello"}, "keep"]' in session.screen


def test_a_field_is_corrected_in_an_editor(terminal, monkeypatch):
    monkeypatch.setenv("VISUAL", "sed -i.bak s/Helo/Hello/")
    workflow = """
        steps: [{id: review, module: approval, inputs: {fields: {text: {default: "Helo,\\nAda"}}}}]
        outputs: {got: "${steps.review.outputs.values}"}
    """
    with terminal(workflow) as session:
        for prompt, line in {r"Approve\?": "y", "opens an editor": ":e"}.items():
            session.wait_for(prompt)
            session.type(line + "\n")
        assert session.finish() == 0
    assert r'{"text": "Hello,\nAda"}' in session.screen


def test_approvals_are_asked_one_at_a_time(terminal):
    with terminal("steps: [{id: both, parallel: [{id: a, module: approval}, {id: b, module: approval}]}]") as session:
        session.wait_for(r"Approve\?")
        assert session.screen.count("Approve?") == 1
        session.type("y\n")
        session.wait_for(r"(?s)Approve\?.*Approve\?")
        session.type("y\n")
        assert session.finish() == 0


def test_a_question_that_timed_out_does_not_take_the_next_answer(terminal):
    workflow = """
        steps:
          - {id: hurried, module: approval, timeout_seconds: 0.3, on_failure: continue}
          - {id: patient, module: approval, inputs: {message: Second?}}
    """
    with terminal(workflow) as session:
        session.wait_for(r"Second\?\n.*Approve\?")
        session.type("y\n")
        assert session.finish() == 0
    assert "✓ patient" in session.screen


def test_a_second_ctrl_c_leaves_no_live_rows_behind(terminal):
    with terminal("steps: [{id: a, module: chatty}]\nfinally: [{id: tidy, module: chatty}]") as session:
        session.wait_for(r"a +\d+ s")
        session.type("\x03")
        session.wait_for(r"tidy +\d+ s.*\nCancelling")
        session.type("\x03")
        assert session.finish() == 130
    assert "Cancelling" not in session.screen


def test_other_branches_do_not_bury_a_question(terminal, folder):
    workflow = """
        steps:
          - id: both
            parallel:
              - {id: ask, module: approval}
              - {id: work, module: shell, inputs: {script: "until [ -e go ]; do sleep 0.05; done"}}
              - {id: after, needs: [work], module: file.write, inputs: {path: done, content: ""}}
    """
    with terminal(workflow) as session:
        session.wait_for(r"Approve\?")
        folder.write("go", "")
        wait_until((folder / "done").exists)
        session.type("y\n")
        assert session.finish() == 0
    assert re.search(r"any comment: y\n +✓ work", session.screen)
