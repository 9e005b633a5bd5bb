import json

import pytest

TASKS = """
    import os
    from tejun import task

    @task
    def note(name, ctx):
        with open("calls", "a") as calls:
            calls.write(name + " ")
        ctx.log(f"working on {name}")
        if os.path.exists(f"{name}.broken"):
            raise ValueError(f"{name} is broken")
        return {"text": name * 100}

    @task
    def pick(n: int):
        if n == 1234:
            raise ValueError("unlucky")
        return {"double": 2 * n}
"""
TWO_STEPS = """
    workflow_name: 手順
    steps:
      - {id: one, module: note, inputs: {name: first}}
      - {id: two, module: note, inputs: {name: second}, retries: 1, retry_delay_seconds: 0}
"""
REVIEW = """
    steps:
      - {id: review, module: approval, inputs: {message: Publish it?}, outputs: {comment: comment}}
    finally: [{id: tidy, module: note, inputs: {name: tidy}}]
    outputs: {comment: "${comment}"}
"""


@pytest.fixture
def start(tejun, folder):
    def start(workflow):
        folder.write("flow.yaml", workflow)
        folder.write("tasks.py", TASKS)
        return tejun("run", "flow.yaml", "--tasks", "tasks.py", "--json")

    return start


@pytest.fixture
def failed_run(start, folder):
    broken = folder.write("second.broken", "")
    run_id = json.loads(start(TWO_STEPS).stdout)["run_id"]
    broken.unlink()
    (folder / "calls").unlink()
    return run_id


def test_resume_repeats_no_finished_step(tejun, folder, failed_run):
    done = tejun("resume", failed_run[:4])
    assert (done.returncode, (folder / "calls").read_text()) == (0, "second ")
    assert "one  done earlier" in done.stderr
    assert tejun("resume", "last").returncode == 2


@pytest.mark.parametrize(
    ("options", "calls"), [([], "edited "), (["--pinned"], "second "), (["--from", "one"], "first edited ")]
)
def test_resume_after_an_edit(tejun, folder, failed_run, options, calls):
    folder.write("flow.yaml", TWO_STEPS.replace("name: second", "name: edited"))
    assert json.loads(tejun("resume", "last", "--json", *options).stdout)["status"] == "succeeded"
    assert (folder / "calls").read_text() == calls


@pytest.mark.parametrize("command", ["show", "resume", "approve", "cancel"])
def test_an_unknown_run_lists_the_candidates(tejun, failed_run, command):
    done = tejun(command, "nonesuch")
    assert done.returncode == 2
    assert failed_run in done.stderr


def test_a_waiting_run_ends_with_the_command_that_approves_it(start, tejun):
    waiting = start(REVIEW)
    assert waiting.returncode == 3
    assert "Publish it?" in waiting.stderr
    command = waiting.stderr.splitlines()[-1].split()[1:]
    approved = tejun(*command, "--comment", "fine")
    assert (approved.returncode, approved.stdout) == (0, "comment: fine\n")
    assert tejun(*command).returncode == 2


def test_rejecting_fails_the_run(start, tejun):
    start(REVIEW)
    done = tejun("approve", "last", "--reject", "--comment", "too long", "--json")
    assert done.returncode == 1
    assert "too long" in json.loads(done.stdout)["error"]["message"]


def test_each_of_several_approvals_has_its_command(start, tejun):
    waiting = start("steps: [{id: both, parallel: [{id: a, module: approval}, {id: b, module: approval}]}]")
    assert tejun("approve", "last").returncode == 2
    assert [tejun(*line.split()[1:]).returncode for line in waiting.stderr.splitlines()[-2:]] == [3, 0]


def test_cancelling_a_waiting_run_runs_finally(start, tejun, folder):
    start(REVIEW)
    done = tejun("cancel", "last", "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (0, "cancelled")
    assert (folder / "calls").read_text() == "tidy "
    assert tejun("cancel", "last").returncode == 2


def test_runs_lists_the_latest_first_and_filters(start, tejun, failed_run):
    start(TWO_STEPS)

    def statuses(*options):
        return [run["status"] for run in json.loads(tejun("runs", "--json", *options).stdout)]

    assert statuses() == statuses("flow.yaml") == ["succeeded", "failed"]
    assert statuses("--status", "failed") == ["failed"]
    assert statuses("-n", "1") == ["succeeded"]
    assert statuses("other.yaml") == []
    last_line = tejun("runs").stdout.splitlines()[-1]
    assert last_line.startswith(f"{failed_run}  ✗ failed")
    assert last_line.endswith("手順")


@pytest.mark.parametrize(("command", "code"), [(["runs"], 0), (["prune"], 0), (["show", "last"], 2)])
def test_looking_creates_no_journal(tejun, folder, command, code):
    assert tejun(*command).returncode == code
    assert not (folder / ".tejun").exists()


@pytest.mark.parametrize(
    "command", [["runs"], ["show", "last"], ["prune"], ["run", "flow.yaml", "--tasks", "tasks.py"]]
)
def test_a_corrupt_journal_is_explained_and_left_alone(tejun, folder, failed_run, command):
    journal = folder / ".tejun/journal.db"
    for companion in journal.parent.glob(f"{journal.name}-*"):
        companion.unlink()
    journal.write_bytes(b"no database" * 1000)
    done = tejun(*command)
    assert done.returncode == 2
    assert journal.name in done.stderr
    assert journal.read_bytes() == b"no database" * 1000


def test_show_gives_each_attempt_with_its_inputs_logs_and_error(tejun, failed_run):
    tejun("resume", "last")
    rest = tejun("show", failed_run).stdout
    assert rest.count("| working on second") == 3
    for text in (
        *("手順", "✓ one", "━", "✓ two", 'name: "first"', "| working on first", 'text: "firstfirst'),
        *(
            "attempt 2 failed",
            "ValueError: second is broken",
            "attempt 1 succeeded",
            "--step ID",
            "Run succeeded",
        ),
    ):
        _, found, rest = rest.partition(text)
        assert found == text


def test_show_step_gives_whole_values(tejun, failed_run):
    shown = tejun("show", "last", "--step", "one").stdout
    assert "first" * 100 in shown
    assert "second" not in shown
    assert 'did you mean "two"?' in tejun("show", "last", "--step", "twoo").stderr


def test_show_json_adds_attempts_and_logs_to_the_result(tejun, failed_run):
    shown = json.loads(tejun("show", "last", "--json").stdout)
    assert (shown["run_id"], shown["status"], shown["error"]["step"]) == (failed_run, "failed", "two")
    assert [(each["step"], each["attempt"]) for each in shown["attempts"]] == [
        ("one", 1),
        ("two", 1),
        ("two", 2),
    ]
    assert shown["attempts"][2]["error"]["message"] == "second is broken"
    assert shown["logs"][0]["message"] == "working on first"


def test_show_samples_a_long_loop_and_keeps_its_failures(start, tejun):
    start("""
        steps:
          - id: each
            foreach: ${range(5000)}
            max_item_failures: 1
            steps: [{id: inner, module: pick, inputs: {n: "${item}"}}]
    """)
    shown = tejun("show", "last").stdout
    assert len(shown.splitlines()) < 50
    for text in ("5,000/5,000, 1 failed", "each[1234]/inner", "unlucky", "4,996 more"):
        assert text in shown
    one = tejun("show", "last", "--step", "each[77]").stdout
    assert (one.count("attempt 1"), "double: 154" in one) == (1, True)
    assert tejun("show", "last", "--step", "each").stdout.count("attempt 1") == 5000


def test_prune_spares_what_is_recent_or_unfinished(start, tejun):
    for workflow in (REVIEW, TWO_STEPS, TWO_STEPS):
        start(workflow)
    assert tejun("prune").stdout == "Deleted 0 runs older than 30 days.\n"
    assert tejun("prune", "--older-than", "7").returncode == 2
    assert json.loads(tejun("prune", "--keep", "1", "--json").stdout) == {"deleted": 1}
    assert tejun("prune", "--older-than", "0").stdout == "Deleted 1 run.\n"
    assert [run["status"] for run in json.loads(tejun("runs", "--json").stdout)] == ["waiting"]


def test_a_step_whose_outcome_is_unknown_is_never_called_done(start, tejun, folder):
    folder.write("pay.broken", "")
    start("steps: [{id: pay, module: note, idempotent: false, inputs: {name: pay}}]")
    assert "✗ pay  not run again" in tejun("resume", "last").stderr


def test_an_answered_approval_says_so(start, tejun):
    start(REVIEW)
    assert "✓ review  approved" in tejun("approve", "last").stderr


def test_visits_are_numbered_and_the_summary_names_the_failed_element(start):
    done = start("""
        steps:
          - {id: twice, while: index < 2, module: set}
          - {id: each, foreach: [1, 1234], module: pick, inputs: {n: "${item}"}}
    """)
    assert done.stderr.count(", visit 2\n") == 1
    assert 'step "each" failed in each[1] with ValueError: unlucky' in done.stderr


def test_a_resume_from_elsewhere_works_where_the_run_started(tejun, folder, failed_run):
    elsewhere = folder.write("elsewhere/file", "").parent
    done = tejun("resume", failed_run, cwd=elsewhere, env={"TEJUN_HOME": "../.tejun"})
    assert (done.returncode, (folder / "calls").read_text()) == (0, "second ")


def test_the_summary_leaves_out_the_middle_of_a_long_error(start, tejun):
    done = start("""steps: [{id: a, module: fail, inputs: {message: '${join(range(300), "\\n")}'}}]""")
    assert "  9\n  ... 280 more lines ...\n  290\n" in done.stderr
    assert " 150\n" in tejun("show", "last", "--step", "a").stdout
