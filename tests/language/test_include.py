"""`include` and `directory`, from Python and the command line."""

import json
import shutil
import subprocess
import sys

import jsonschema
import pytest

from tejun import TaskRunner, WorkflowError, check_workflow

ECHO = "steps: [{id: a, module: set, inputs: {v: '${url}'}, outputs: {v: v}}]\noutputs: {v: '${v}'}\n"
SHARED = "variables: {host: shared, url: 'https://${host}/'}\n"


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TEJUN_HOME", raising=False)

    def write(**files):
        for name, text in files.items():
            path = tmp_path / f"{name.replace('__', '/')}.yaml"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)

    return write


def command(*words):
    return subprocess.run([sys.executable, "-m", "tejun", *words], capture_output=True, text=True)


def test_own_values_win_and_shared_ones_follow_them(write):
    write(shared=SHARED, flow="include: shared.yaml\nvariables: {name: own, host: '${name}.test'}\n" + ECHO)
    assert TaskRunner("flow.yaml").run().outputs == {"v": "https://own.test/"}
    assert check_workflow("flow.yaml") == []


def test_defaults_and_prices_merge_and_a_file_counts_once(write):
    write(
        lib__base="defaults: {retries: 1, timeout_seconds: 9}\nbudget: {prices: {m: {input: 1, output: 2}}}\n" + SHARED,
        lib__one="include: base.yaml\ndefaults: {retries: 4}\n",
        lib__two="include: base.yaml\n",
        flow="include: [lib/one.yaml, lib/two.yaml]\nbudget: {max_cost: 3, prices: {n: {input: 0, output: 0}}}\n"
        + ECHO,
    )
    workflow = TaskRunner("flow.yaml").definition
    assert (workflow.all_steps["a"].retries, workflow.all_steps["a"].timeout_seconds) == (4, 9)
    assert (workflow.budget.max_cost, list(workflow.budget.prices)) == (3, ["m", "n"])


@pytest.mark.parametrize(
    ("shared", "said"),
    [
        ("\ndefaults: {retries: many}", 'shared.yaml:2:21: error: "retries"'),
        ("variabels: {}", 'did you mean "variables"'),
        ("prices: {}", "put it under `budget`"),
        ("tasks: evil.py", 'an included file has no key "tasks"'),
        ("variables: [a]", 'shared.yaml:1:12: error: "variables" must be a map'),
        ("[a]", "must be a map of keys"),
        ("include: flow.yaml", "flow.yaml → shared.yaml → flow.yaml"),
        ("include: gone.yaml", "shared.yaml:1:10: error: gone.yaml: cannot read"),
        ("include: ${env.STAGE}.yaml", "fixed text"),
    ],
)
def test_mistakes_point_at_the_shared_file(write, shared, said):
    write(shared=shared, flow="include: shared.yaml\n" + ECHO)
    with pytest.raises(WorkflowError) as raised:
        TaskRunner("flow.yaml")
    assert said in str(raised.value)


def test_a_search_passes_a_shared_file_by(write):
    write(shared=SHARED + "# Shared by all steps.", flow="include: shared.yaml\n" + ECHO)
    assert command("check", ".").returncode == 0


def test_the_schema_fits_a_shared_file_too():
    schema = jsonschema.Draft7Validator(json.loads(command("schema").stdout))
    assert schema.is_valid({"include": ["base.yaml"], "defaults": {"retries": 1}})
    assert not schema.is_valid({"defaults": {"retries": "many"}})
    assert not schema.is_valid({"defaults": {}, "outputs": {}})


def test_a_run_keeps_a_copy_and_an_edit_counts_on_resume(write):
    steps = "steps: [{id: a, module: set, inputs: {v: '${url}'}, outputs: {v: v}}, {id: b, module: fail}]\n"
    write(shared=SHARED, flow="include: shared.yaml\n" + steps)
    runner = TaskRunner("flow.yaml", store=True)
    run_id = runner.run().run_id
    write(shared="variables: {url: edited}")
    assert runner.resume(run_id, pinned=True)["v"] == "https://shared/"
    assert runner.resume(run_id)["v"] == "edited"


WRITES = """
directory: ..
steps:
  - {id: ask, module: approval, inputs: {message: "Write?"}}
  - {id: save, module: file.write, inputs: {path: saved.txt, content: x}}
  - {id: touch, module: shell, inputs: {command: [touch, touched.txt]}}
"""


def test_a_run_works_in_its_directory_after_the_project_moves(write, tmp_path):
    (tmp_path / "old").mkdir()
    write(old__flows__flow=WRITES)
    run_id = TaskRunner("old/flows/flow.yaml", store="old/.tejun").run().run_id
    shutil.move("old", "new")
    TaskRunner.of_run(run_id, "new/.tejun").approve(run_id).raise_for_status()
    assert sorted(each.name for each in (tmp_path / "new").glob("*.txt")) == ["saved.txt", "touched.txt"]


def test_a_relative_input_starts_at_the_directory_and_a_likely_slip_is_named(write):
    steps = "steps: [{id: a, module: file.read, inputs: {path: '${initial_input.file}'}, outputs: {content: v}}]\n"
    write(data="here", lib__data="there", lib__flow="directory: .\noutputs: {v: '${v}'}\n" + steps)
    ran = command("run", "lib/flow.yaml", "-i", "file=data.yaml")
    assert ran.stdout == "v: there\n"
    assert 'the input "file" names a file here' in ran.stderr


def test_an_isolated_task_opens_files_in_the_directory(write, tmp_path):
    write(lib__flow="directory: .\ntasks: own.py\nsteps: [{id: a, module: save, isolation: process}]")
    (tmp_path / "lib/own.py").write_text("from tejun import task\n@task\ndef save(): open('out.txt', 'w').close()")
    TaskRunner("lib/flow.yaml").run().raise_for_status()
    assert (tmp_path / "lib/out.txt").exists()


def test_a_missing_directory_starts_no_run(write):
    write(flow="directory: dta\n" + SHARED + ECHO)
    with pytest.raises(WorkflowError, match=r"flow\.yaml:1:12: error: there is no folder .*dta"):
        TaskRunner("flow.yaml").run()


def test_check_says_that_a_called_workflow_works_where_its_caller_does(write):
    write(lib__sub="directory: .\n" + SHARED + ECHO, flow="steps: [{id: sub, workflow: lib/sub.yaml}]")
    assert [(each.at.source.name, each.rule) for each in check_workflow("flow.yaml")] == [
        ("lib/sub.yaml", "unused-config")
    ]


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        *((value, "cron @daily (disabled)\n") for value in (None, "", "false", "0", "No", "OFF")),
        *((value, "cron @daily\n") for value in ("true", "1", "yes")),
        ("flase", "neither true nor false"),
    ],
)
def test_a_dry_run_shows_whether_a_trigger_is_enabled(write, monkeypatch, value, shown):
    if value is not None:
        monkeypatch.setenv("MORNING_MAIL", value)
    write(flow="triggers: [{cron: '@daily', enabled: '${env.MORNING_MAIL}'}]\n" + SHARED + ECHO)
    assert shown in command("run", "flow.yaml", "--dry-run").stdout


def test_a_shared_file_is_checked_through_the_workflows_that_include_it(write):
    write(shared=SHARED, flow="include: shared.yaml\n" + ECHO, unfinished=SHARED)
    assert command("check", "shared.yaml").returncode == 0
    assert command("check", "shared.yaml", "flow.yaml").returncode == 0
    assert 'needs "steps"' in command("check", "unfinished.yaml").stdout
    write(shared=SHARED + "defaults: {retires: 1}\n")
    assert "shared.yaml:2:12: error" in command("check", "shared.yaml").stdout
