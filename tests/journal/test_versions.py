"""What a run keeps of the files, code and environment that define it, and of values that cannot be stored."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tejun import Store, TaskRunner, WorkflowError

ASK = {"id": "ask", "module": "approval", "inputs": {"message": "Go?"}}


def write_flow(folder, *steps, name="flow.yaml", **keys):
    folder.write(name, json.dumps({"steps": steps, **keys}))
    return name


def render(**inputs):
    return {"id": "render", "module": "template", "inputs": inputs, "outputs": {"text": "text"}}


@pytest.mark.parametrize(
    ("inputs", "page"),
    [
        ({"file": "t/page.j2"}, "{% include 'parts/end.j2' %}"),
        ({"file": "t/${'page'}.j2"}, '{%- extends "parts/end.j2" -%}'),
        ({"file": "t/page.j2"}, "{% set which = 'end' %}{% include 'parts/' ~ which ~ '.j2' %}"),
        ({"file": "t/page.j2"}, "{% include ['missing.j2', 'parts/end.j2'] %}"),
        ({"file": "t/parts/page.j2"}, ""),
        ({"file": "${page}"}, "{% include 'parts/end.j2' ignore missing %}"),
        ({"template": "{% include 't/parts/end.j2' %}"}, ""),
    ],
)
def test_an_approval_goes_on_with_the_templates_that_the_run_started_with(folder, inputs, page):
    folder.write("t/page.j2", page)
    folder.write("t/parts/page.j2", "{% set name = 'end.j2' %}{% include name %}")
    folder.write("t/parts/end.j2", "first")
    given = {"inputs": {"name": {"default": "page"}}, "variables": {"page": "t/${initial_input.name}.j2"}}
    runner = TaskRunner(write_flow(folder, ASK, render(**inputs), **given), store=True)
    edited, removed = runner.run().run_id, runner.run().run_id
    folder.write("t/parts/end.j2", "second")
    assert runner.approve(edited)["text"] == "first"
    assert runner.approve(runner.run().run_id)["text"] == "second"
    shutil.rmtree("t")
    assert runner.approve(removed)["text"] == "first"


def test_a_library_and_a_workflow_used_as_a_tool_are_kept_too(folder):
    folder.write(
        "tasks.py",
        """
        from tejun import task

        @task(tools_input="tools")
        def agent(tools: list, ctx) -> dict:
            return ctx.tool(tools[0]).call({})
        """,
    )
    folder.write("tools/say.j2", "first")
    folder.write("lib.js", "const word = 'first'")
    write_flow(folder, render(file="say.j2"), name="tools/say.yaml", outputs={"said": "${text}"})
    script = {"code": "function main() { return {word} }", "library": "lib.js"}
    steps = (
        {"id": "agent", "module": "agent", "inputs": {"tools": ["tools/say.yaml"]}, "outputs": {"said": "said"}},
        {"id": "script", "module": "javascript", "inputs": script, "outputs": {"word": "word"}},
    )
    runner = TaskRunner(write_flow(folder, ASK, *steps, tasks=["tasks.py"]), store=True)
    run_id = runner.run().run_id
    shutil.rmtree("tools")
    folder.write("lib.js", "const word = 'second'")
    result = runner.approve(run_id)
    assert (result["said"], result["word"]) == ("first", "first")


def test_an_edited_template_counts_as_an_edit(folder):
    folder.write("page.j2", "{% include 'end.j2' %}")
    folder.write("end.j2", "first")
    runner = TaskRunner(write_flow(folder, render(file="page.j2"), {"id": "stop", "module": "fail"}), store=True)
    run_id = runner.run().run_id
    assert runner.resume(run_id).steps[0].replayed
    folder.write("end.j2", "second")
    assert runner.resume(run_id, pinned=True)["text"] == "first"
    assert runner.resume(run_id)["text"] == "second"


def git(*arguments):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.parametrize(
    "then", [["status"], ["pack-refs", "--all"], ["checkout", "--detach"], ["worktree", "add", "w"]]
)
def test_a_run_records_its_commit(folder, then):
    write_flow(folder, {"id": "a", "module": "set"})
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"], then):
        git(*command)
    run_id = TaskRunner("w/flow.yaml" if "w" in then else "flow.yaml", store=True).run().run_id
    assert [version.commit for version in Store().versions(run_id)] == [git("rev-parse", "HEAD")]


def test_going_on_under_changed_python_says_so(folder, tejun):
    folder.write("tasks.py", "from tejun import task\nfrom helpers.words import WORD\n@task\ndef say(): return {}")
    folder.write("helpers/words.py", "WORD = 1")
    write_flow(folder, ASK, {"id": "say", "module": "say"}, tasks=["tasks.py"])
    tejun("run", "flow.yaml")
    assert "changed Python" not in tejun("resume", "last").stderr
    folder.write("helpers/words.py", "WORD = 22")
    assert "under changed Python: helpers/words.py" in tejun("approve", "last").stderr
    first, second = Store().versions("last")
    lines = f"Python {first.python}\nwent on under Python {second.python} (helpers/words.py changed)"
    assert first.python != second.python
    assert lines in tejun("show", "last").stdout


def test_resume_says_when_env_differs_and_can_take_the_new_value(folder, tejun):
    write_flow(folder, {"id": "stop", "if": "${env.MODEL != 'right'}", "module": "fail"})
    tejun("run", "flow.yaml", env={"MODEL": "rihgt"})
    assert "env.MODEL" not in tejun("resume", "last", env={"MODEL": "rihgt"}).stderr.partition("stop")[0]
    kept = tejun("resume", "last", env={"MODEL": "right"})
    assert kept.returncode == 1
    assert "env.MODEL has another value now" in kept.stderr
    assert tejun("resume", "last", "--new-env", env={"MODEL": "right"}).returncode == 0


ROWS = """
from pathlib import Path
from tejun import sdk, task

class Row:
    def __init__(self, name): self.name = name

@task
def fetch() -> dict:
    return {"rows": [Row(name) for name in Path("names.txt").read_text().split()]}

@task
def greet(row) -> dict:
    with open("greeted.txt", "a") as file:
        print(row.name, file=file)
    return {"name": row.name}
"""
REGISTER = "sdk.register_type(Row, 'row', store=lambda row: row.name, load=Row)"
FETCH = {"id": "fetch", "module": "fetch", "outputs": {"rows": "rows"}}
GREET = {"id": "greet", "module": "greet", "inputs": {"row": "${rows[0]}"}}


def greeted_after_a_resume(folder, step, tasks=ROWS):
    folder.write("tasks.py", tasks)
    folder.write("names.txt", "ada bob")
    runner = TaskRunner(
        write_flow(folder, FETCH, step, {"id": "stop", "module": "fail"}, tasks=["tasks.py"]), store=True
    )
    run_id = runner.run().run_id
    folder.write("names.txt", "bob ada")
    result = runner.resume(run_id)
    return Path("greeted.txt").read_text().split(), result.error


def test_an_object_that_cannot_be_stored_is_never_taken_for_the_same(folder):
    assert greeted_after_a_resume(folder, GREET)[0] == ["ada", "bob"]


def test_that_does_not_make_a_step_act_twice(folder):
    assert greeted_after_a_resume(folder, GREET | {"idempotent": False})[0] == ["ada"]


def test_nor_pass_over_elements_that_it_may_not_have_acted_on(folder):
    loop = GREET | {"idempotent": False, "foreach": "${rows}", "inputs": {"row": "${item}"}}
    greeted, error = greeted_after_a_resume(folder, loop)
    assert greeted == ["ada", "bob"]
    assert "objects that cannot be stored" in error.message


def test_a_registered_type_is_replayed(folder):
    assert greeted_after_a_resume(folder, GREET, ROWS + REGISTER)[0] == ["ada"]


def test_a_registered_type_outlives_its_process(folder, tejun):
    folder.write("tasks.py", ROWS + REGISTER)
    folder.write("names.txt", "ada")
    write_flow(folder, FETCH, ASK, GREET, tasks=["tasks.py"])
    assert tejun("run", "flow.yaml").returncode == 3
    assert "ada" in tejun("show", "last").stdout
    folder.write("tasks.py", ROWS)
    assert 'the type "row", which is not registered' in tejun("approve", "last").stderr
    folder.write("tasks.py", ROWS + REGISTER)
    folder.write("names.txt", "bob")
    assert tejun("approve", "last").returncode == 0
    assert Path("greeted.txt").read_text() == "ada\n"


def test_a_run_that_could_not_be_resumed_fails_instead_of_parking(folder):
    folder.write("tasks.py", ROWS)
    folder.write("names.txt", "ada")
    returned = TaskRunner(write_flow(folder, FETCH, ASK, tasks=["tasks.py"]), store=True).run()
    assert '"fetch" has run, and its output "rows" holds a value of type Row' in returned.error.message
    runner = TaskRunner(write_flow(folder, ASK, variables={"db": "${initial_input.session}"}), store=True)
    given = runner.run({"n": 1, "session": [object()]})
    assert 'the input "session" holds a value of type object' in given.error.message
    with pytest.raises(WorkflowError, match="cannot go on"):
        runner.resume(given.run_id)
