from pathlib import Path

import pytest

from tejun import Store, TaskRunner, WorkflowError, record_test, run_tests

TASKS = r"""
    import datetime, decimal, os, random, threading, time
    from tejun import RetryableError, task

    @task
    def model(prompt, **rest):
        return {"text": f"{prompt} {random.random()}", **rest}

    @task
    def flaky(ctx, n=0):
        time.sleep(0.03 / (n + 1))
        if ctx.attempt == 1 and n % 2 == 0:
            raise RetryableError("busy", retry_after=0.01)
        return {"text": f"{n} {random.random()}"}

    @task
    def broken(after=0):
        time.sleep(after)
        if after is not None and not os.path.exists("mended"):
            raise ConnectionError("the line is down")

    @task
    def work(ctx, seconds):
        if seconds < 0:
            time.sleep(-seconds)
            raise ValueError("bad element")
        ctx.sleep(seconds)

    @task
    def awkward():
        texts = ["no", "null", "~", "", "1e3", "0o17", "012", "1.10", "2026-01-02", "12:30", "${secrets.X}", "$${a}",
                 " a ", "a\n b \n\n", "\n", "a\r\nb", "\tx\ny", "# c", "- d", "*e", "<<", "---", "\u3000手順",
                 "🚀\x85\u2028", "\0\x1b", "\ufeffa", "a: b", "'\"", "long " * 200, ".5", "+1", "TRUE", "="]
        return {"v": [texts, dict.fromkeys(texts, 1), texts[-5], b"\xff\0", datetime.date(2026, 1, 2), (1, 2), {3},
                      datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC), decimal.Decimal("1.10"), 2**70, 1e300, 1e-7,
                      float("nan"), float("inf"), {1: None, "$tejun": True}, [], {}]}

    @task
    def opaque():
        return {"v": threading.current_thread()}

    @task
    class Styled:
        def __init__(self, config): pass
        def execute(self, inputs): return {}
"""
ASKS = """
steps:
  - {id: ask, module: model, inputs: {prompt: "Summarise ${initial_input.topic}"}, outputs: {text: text}}
  - {id: style, module: Styled, config: {tone: dry}}
outputs: {text: "${text}"}
"""


@pytest.fixture
def runner(folder):
    def make(workflow):
        folder.write("tasks.py", TASKS)
        return TaskRunner(folder.write("flow.yaml", workflow), store=True, tasks=["tasks.py"])

    return make


@pytest.fixture
def replays(folder):
    """Records the last run, and checks that the test passes without the tasks."""

    def check():
        text = record_test("last")
        folder.write("flow.test.yaml", text.encode())
        (folder / "tasks.py").unlink()
        [test] = run_tests().tests
        assert test.passed, f"{test.explanation}\n{text}"
        return text

    return check


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Summarise", "Shorten", '"ask": inputs.prompt is "Shorten tea"'),
        ("inputs: {", "inputs: {system: Be brief, ", "inputs.system"),
        ("dry", "warm", "config.tone"),
        ('{text: "${text}"}', '{text: "${text}!"}', "outputs.text"),
        ("id: style,", "id: style, if: false,", 'where "style" was expected'),
    ],
)
def test_a_recording_passes_until_the_workflow_is_edited(folder, runner, replays, old, new, words):
    runner(ASKS).run({"topic": "tea"})
    replays()
    folder.write("flow.yaml", ASKS.replace(old, new))
    assert words in run_tests().tests[0].explanation


SHAPES = {
    "retries in a concurrent loop": """
        - {id: a, module: flaky, foreach: "${range(6)}", max_concurrency: 4, retries: 1, retry_delay_seconds: 0,
           inputs: {n: "${item}"}, outputs: {text: texts}}""",
    "a handled failure": """
        - {id: a, module: broken, retries: 1, retry_delay_seconds: 0, retry_on: OSError, on_failure: b}
        - {id: b, module: model, inputs: {prompt: "${last_error_type}: ${last_error_message}"}}""",
    "an unknown outcome": """
        - {id: a, module: broken, idempotent: false, retries: 2}""",
    "interleaved branches": """
        - id: p
          parallel:
            - {id: x, steps: [{id: a, module: work, inputs: {seconds: 0.05}}, {id: b, module: set}]}
            - {id: y, steps: [{id: c, module: set}, {id: d, module: set}, {id: e, module: set}]}""",
    "a failure that cancels a sibling": """
        - id: p
          parallel:
            - {id: a, module: broken, inputs: {after: 0.3}}
            - id: x
              steps:
                - {id: b, module: work, inputs: {seconds: 0.01}}
                - {id: c, module: work, inputs: {seconds: 0.01}}
                - {id: d, module: work, inputs: {seconds: 60}}
            - {id: e, module: sleep, inputs: {seconds: 60}}
            - {id: f, module: broken, retries: 3, retry_delay_seconds: 60}
            - {id: g, module: set, needs: [e]}""",
    "an element that stops a concurrent loop": """
        - {id: a, module: work, foreach: [-0.3, 0, 0, 0, 60, 0, 0], max_concurrency: 2,
           inputs: {seconds: "${item}"}}""",
    "timeouts": """
        - {id: a, module: work, inputs: {seconds: 60}, timeout_seconds: 0.05, on_failure: continue}
        - {id: b, timeout_seconds: 0.1, steps: [{id: c, module: work, inputs: {seconds: 60}}]}""",
    "sub-workflows in rounds of a loop": """
        - id: again
          while: index < 2
          steps:
            - {id: a, workflow: child.yaml, foreach: [0, 1, 2], max_concurrency: 3, inputs: {n: "${item}"},
               outputs: {text: texts}}""",
    "facts of the run": """
        - {id: a, module: model, inputs: {prompt: "${run.id} ${run.started_at} ${env.FLOW_REGION}"}}""",
    "awkward values": """
        - {id: a, module: awkward, outputs: {v: v}}
        - {id: b, module: model, inputs: {prompt: "${v[0]} ${v[4]} ${v[8]}", v: "${v}"}}""",
    "an unset secret": """
        - {id: a, module: model, retries: 2, inputs: {prompt: "${secrets.FLOW_NOT_SET}"}}""",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_run_replays(folder, runner, replays, monkeypatch, shape):
    folder.write(
        "child.yaml",
        """
        steps:
          - {id: ask, module: flaky, retries: 1, retry_delay_seconds: 0, inputs: {n: "${initial_input.n}"},
             outputs: {text: text}}
        outputs: {text: "${text}"}
        """,
    )
    monkeypatch.setenv("FLOW_REGION", "north")
    runner("steps:" + SHAPES[shape]).run()
    monkeypatch.delenv("FLOW_REGION")
    replays()


def test_a_resumed_run_replays_as_one(folder, runner, replays):
    flow = runner(
        """
        steps:
          - {id: a, module: model, inputs: {prompt: x}, outputs: {text: text}}
          - {id: b, module: broken, on_success: end, on_failure: c}
          - {id: c, module: model, inputs: {prompt: sorry}}
        finally: [{id: d, module: model, inputs: {prompt: "${run.status}"}}]
        """
    )
    failed = flow.run()
    folder.write("mended", "")
    assert flow.resume(failed.run_id).status == "succeeded"
    assert "path: [a, b, d]" in replays()


@pytest.mark.parametrize("reject", [False, True])
def test_an_approval_replays_once_it_is_answered(runner, replays, reject):
    flow = runner("steps: [{id: ok, module: approval, retries: 1, outputs: {by: by}}]")
    waiting = flow.run()
    with pytest.raises(WorkflowError, match="tejun approve"):
        record_test("last")
    flow.approve(waiting.run_id, reject=reject, by="ada")
    assert "ada" in replays()


@pytest.mark.parametrize("later", [None, "a-rotated-key-value"])
def test_no_secret_is_recorded_or_needed(runner, replays, monkeypatch, later):
    monkeypatch.setenv("FLOW_SECRET", "s3cr3t/value+1")
    monkeypatch.setenv("FLOW_API_KEY", "read-as-plain-env")
    runner(
        """
        steps:
          - id: a
            module: model
            inputs: {prompt: "key ${secrets.FLOW_SECRET}", b: "${'x' + secrets.FLOW_SECRET}", c: "${env.FLOW_API_KEY}"}
            outputs: {text: text}
          - {id: b, module: set, inputs: {url: "https://example.com/?k=${url_quote(secrets.FLOW_SECRET)}"}}
          - {id: c, module: model, inputs: {prompt: "${text} ${url}"}}
        outputs: {text: "${text}", url: "${url}"}
        """
    ).run()
    monkeypatch.delenv("FLOW_API_KEY")
    monkeypatch.setenv("FLOW_SECRET", later or "")
    text = replays()
    assert "s3cr3t" not in text
    assert "read-as-plain-env" not in text


def test_the_command_prints_the_test(folder, runner, tejun):
    runner(ASKS).run({"topic": "お茶"})
    done = tejun("record", "last", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == record_test("last", Store())
    assert "Summarise お茶" in done.stdout


def test_a_run_that_cannot_replay_is_said_to(runner, tejun):
    runner(
        """
        steps:
          - {id: a, module: opaque, outputs: {v: thread}}
          - {id: b, module: model, inputs: {prompt: "${thread.name}"}}
        """
    ).run()
    done = tejun("record", "last")
    assert done.returncode == 1
    assert "does not replay exactly" in done.stderr
    assert "<a value of type _MainThread>" in done.stdout


def test_a_test_recorded_by_the_first_release_shows_the_results_that_have_changed():
    """It stands for the next run, so it must not go on passing by the old rules."""
    [test] = run_tests(Path(__file__).parent / "recorded" / "prices.test.yaml").tests
    assert not test.passed
    assert 'inputs.highest is 120, but "9" was expected' in test.explanation
    assert '"as_text" was called 0 times' in test.explanation


def test_a_test_recorded_by_the_first_release_still_passes():
    [test] = run_tests(Path(__file__).parent / "recorded" / "digest.test.yaml").tests
    assert test.passed, test.explanation
