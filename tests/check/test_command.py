import json
import os

import pytest

from tejun.check.discovery import find_workflows

CLEAN = "steps:\n  - {id: a, module: log, inputs: {message: 手順}}\n"
WARNED = "variables: {country: no}\n" + CLEAN
BROKEN = """\
steps:
  - {id: a, if: len(initial_input) == 0, module: set, inputs: {x: 1}}
  - id: b
    module: log
    inputs:
      message: ${x}
"""


def test_exit_codes(tejun, folder):
    for name, text in {"clean": CLEAN, "warned": WARNED, "broken": BROKEN}.items():
        folder.write(f"{name}.yaml", text)
    (folder / "empty").mkdir()
    commands = ["--strict clean.yaml", "warned.yaml", "--strict warned.yaml", "", "absent.yaml", "empty"]
    assert [tejun("check", *each.split()).returncode for each in commands] == [0, 0, 1, 1, 1, 2]


def test_text_goes_to_stdout_and_the_count_to_stderr(tejun, folder):
    folder.write("flow.yaml", BROKEN)
    done = tejun("check", "flow.yaml", ".")
    assert done.stdout.startswith(
        'flow.yaml:6:16: error: "x" is not set on the path a (is skipped) -> b [maybe-unset]\n'
    )
    assert done.stderr == "1 error in 1 workflow.\n"


def test_json_is_all_there_is_on_stdout_even_if_a_task_file_prints(tejun, folder):
    folder.write("flow.yaml", WARNED)
    folder.write("noisy.py", "print('hello')")
    [finding] = json.loads(tejun("check", "flow.yaml", "--tasks", "noisy.py", "--format", "json").stdout)
    assert list(finding) == ["file", "line", "column", "severity", "rule", "message", "hint"]
    assert list(finding.values())[:5] == ["flow.yaml", 1, 22, "warning", "unquoted-boolean"]


def test_a_github_annotation_is_one_line_whatever_the_file_holds(tejun, folder):
    folder.write("a,b.yaml", '"100%\\n::error::x": 1\n' + CLEAN)
    [line] = tejun("check", "--format", "github").stdout.splitlines()
    assert line.startswith("::error file=a%2Cb.yaml,line=1,col=1,title=tejun unknown-key::")
    assert "100%25%0A::error::x" in line


def test_a_task_file_that_fails_to_import_is_reported_as_such(tejun, folder):
    folder.write("flow.yaml", "tasks: [tasks.py]\nsteps: [{id: a, module: mine}]")
    folder.write("tasks.py", "import no_such_package")
    done = tejun("check", "flow.yaml")
    assert done.returncode == 1
    assert "flow.yaml:1:9: error: tasks.py failed to import: ModuleNotFoundError" in done.stdout
    assert "unknown-task" not in done.stdout


def test_no_step_runs(tejun, folder):
    folder.write("flow.yaml", "steps: [{id: a, module: file.write, inputs: {path: made.txt, content: x}}]")
    assert tejun("check").returncode == 0
    assert os.listdir(folder) == ["flow.yaml"]


def test_run_only_warns(tejun, folder):
    folder.write("flow.yaml", BROKEN)
    done = tejun("run", "flow.yaml")
    assert done.returncode == 0
    assert 'flow.yaml:6:16: warning: "x" is not set' in done.stderr


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_the_way_a_file_is_saved_changes_nothing(check, encoding, newline):
    text = BROKEN + "variables:\n  a: no  # tejun: ignore[unquoted-boolean]\n  api_key: a1b2c3d4e5f6a7b8c9d0e1f2\n"
    clean = list(map(str, check(text)))
    assert len(clean) == 2
    assert list(map(str, check(text.replace("\n", newline).encode(encoding)))) == clean
    assert find_workflows(".") == ["flow.yaml"]


def test_a_search_finds_workflows_broken_or_not_and_nothing_else(folder):
    wanted = {
        "a.yaml": CLEAN,
        "deep/B.YML": CLEAN,
        "c.json": '{"steps": [{"id": "a", "module": "fail"}]}',
        "unparsable.yaml": "steps:\n  - id: a\n   module: log",
        "shift_jis.yaml": CLEAN.encode("shift_jis"),
        "misspelt.yaml": "workflow_name: x\nstep: []",
    }
    unwanted = {
        **{f"{name}/a.yaml": CLEAN for name in (".git", "node_modules", "env")},
        "env/pyvenv.cfg": "",
        "a.test.yaml": CLEAN,
        "compose.yaml": "services: {}",
        "cloudbuild.yaml": "steps: [{name: builder, id: build}]",
        "result.json": '{"run_id": "x", "steps": [{"id": "a", "status": "failed"}]}',
        "schema.json": '{"properties": {"steps": {}, "workflow_name": {}}}',
        "chart.yaml": "{{ if }}: steps: [",
        "list.yaml": "- steps",
    }
    for name, content in (wanted | unwanted).items():
        folder.write(name, content)
    assert find_workflows(".") == sorted(map(os.path.normpath, wanted))


def test_a_sub_workflow_or_tool_may_use_the_tasks_of_its_caller(tejun, folder):
    folder.write("tasks.py", "from tejun import task\n@task\ndef mine(n: int): pass")
    ask = "{id: b, module: llm, inputs: {model: ollama/x, prompt: Hi, tools: [parts/tool.yaml]}}"
    folder.write("main.yaml", f"tasks: [tasks.py]\nsteps: [{{id: a, workflow: parts/sub.yaml}}, {ask}]")
    for name in ("sub", "tool", "stranger"):
        folder.write(f"parts/{name}.yaml", "steps: [{id: a, module: mine, inputs: {n: 1}}]")
    findings = json.loads(tejun("check", "--format", "json").stdout)
    assert [(os.path.basename(each["file"]), each["rule"]) for each in findings] == [("stranger.yaml", "unknown-task")]


def test_a_test_file_is_not_taken_for_a_workflow(tejun, folder):
    folder.write("flow.yaml", CLEAN)
    folder.write("flow.test.yaml", "workflow: flow.yaml")
    assert tejun("check", "flow.test.yaml", "flow.yaml").stderr == "No problems in 1 workflow.\n"
    alone = tejun("check", "flow.test.yaml")
    assert alone.returncode == 2
    assert "run `tejun test flow.test.yaml`" in alone.stderr


def test_json_as_other_commands_spell_it_gets_a_hint(tejun):
    done = tejun("check", "--json")
    assert done.returncode == 2
    assert "`--format json`" in done.stderr
