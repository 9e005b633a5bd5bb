import base64
import json

import pytest

TASKS = """
    import os, subprocess, sys
    from tejun import task

    print("printed on import")

    @task
    def noisy():
        print("printed by Python")
        os.write(1, b"written to the descriptor\\n")
        subprocess.run([sys.executable, "-c", "print('printed by a child')"])
        return {"answer": 42}

    @task
    def divide(by: int):
        return 12 / by

    @task
    def model(ctx):
        ctx.record_usage("m", 1200, 300)

    @task
    def leak(token, ctx):
        ctx.log(f"using {token}")
        if ctx.attempt == 1:
            raise ValueError(f"refused {token}")
        return {"echo": token}
"""
ECHO = "steps: [{id: a, module: set}]\noutputs: {given: '${initial_input}'}\n"
TYPED = "inputs: {count: integer, version: string, flag: {type: boolean, default: false}}\n" + ECHO


@pytest.fixture
def run(tejun, folder):
    def run(workflow, *options, **how):
        folder.write("flow.yaml", workflow)
        folder.write("tasks.py", TASKS)
        return tejun("run", "flow.yaml", *options, **how)

    return run


def given(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["outputs"]["given"]


def test_outputs_go_to_stdout_and_progress_to_stderr(run):
    done = run('steps: [{id: first, module: set}]\noutputs: {n: 1, text: "a\\nb", list: [x]}')
    assert done.returncode == 0
    assert done.stdout == 'n: 1\ntext:\n  a\n  b\nlist: ["x"]\n'
    assert "✓ first" in done.stderr
    assert "Run succeeded" in done.stderr
    assert "\x1b" not in done.stderr


def test_json_is_one_object_whoever_prints(run):
    done = run("steps: [{id: a, module: noisy, outputs: {answer: n}}]", "--tasks", "tasks.py", "--json")
    result = json.loads(done.stdout)
    assert (result["status"], result["variables"], result["error"]) == ("succeeded", {"n": 42}, None)
    for text in ("printed on import", "printed by Python", "written to the descriptor", "printed by a child"):
        assert text in done.stderr


def test_json_is_one_object_when_the_run_cannot_start(run):
    done = run("tasks: [tasks.py]\nsteps: [{id: a, module: nosy}]", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["run_id"], result["steps"]) == (2, None, [])
    assert [(each["line"], each["rule"]) for each in result["diagnostics"]] == [(2, "unknown-task")]
    assert 'did you mean "noisy"?' in done.stderr


def test_a_failure_shows_both_lines_and_ends_with_the_command_that_resumes(run):
    done = run("tasks: [tasks.py]\nsteps:\n  - {id: half, module: divide, inputs: {by: 0}}", "--json")
    assert done.returncode == 1
    for text in (
        'step "half" failed with ZeroDivisionError',
        "flow.yaml:3:",
        "tasks.py:15",
        "return 12 / by",
    ):
        assert text in done.stderr
    assert done.stderr.endswith(f"tejun resume {json.loads(done.stdout)['run_id']}\n")


def test_no_store_writes_nothing_and_offers_no_resume(run, folder):
    done = run("steps: [{id: a, module: fail, inputs: {message: broken}}]", "--no-store")
    assert done.returncode == 1
    assert "resume" not in done.stderr
    assert not (folder / ".tejun").exists()


def test_quiet_prints_only_outputs_or_what_went_wrong(run):
    done = run("steps: [{id: a, module: log, inputs: {message: hi}}]\noutputs: {n: 1}", "--quiet")
    assert (done.stdout, done.stderr) == ("n: 1\n", "")
    assert "broken" in run("steps: [{id: a, module: fail, inputs: {message: broken}}]", "--quiet").stderr


def test_findings_are_only_warnings(run):
    workflow = """
        steps:
          - {id: a, module: set, if: initial_input.go, inputs: {x: 1}}
          - {id: b, module: log, inputs: {message: "${x}"}}
    """
    done = run(workflow, "-i", "go=true")
    assert done.returncode == 0
    assert "warning:" in done.stderr
    assert "[maybe-unset]" in done.stderr
    assert run(workflow, "-i", "go=true", "--quiet").stderr == ""


def test_declared_inputs_take_their_type(run):
    done = run(TYPED, "-i", "count=3", "-i", "version=1.10", "-i", "flag=yes", "--json")
    assert given(done) == {"count": 3, "version": "1.10", "flag": True}


def test_undeclared_inputs_are_json_or_text(run):
    values = {"3": 3, "[1]": [1], '"3"': "3", "a=b": "a=b", "007": "007", "NaN": "NaN", "": "", "null": None}
    options = [word for n, text in enumerate(values) for word in ("-i", f"v{n}={text}")]
    assert list(given(run(ECHO, *options, "--json")).values()) == list(values.values())


def test_all_bad_inputs_are_reported_at_once(run):
    done = run(TYPED, "-i", "count=many", "-i", "verison=1")
    assert done.returncode == 2
    for text in ("must be a whole number", 'did you mean "version"?', '"version" is required'):
        assert text in done.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.json", b'{\r\n\t"count": 3,\r\n\t"version": "1.10"\r\n}'),
        ("IN.JSON", '{"count": "3", "version": 1.10}'.encode("utf-16")),
        ("in.yaml", "# Saved by Notepad\r\ncount: 3\r\nversion: 1.10\r\n".encode("utf-8-sig")),
        ("in.txt", b'{\n\t"count": 3, "version": "1.10"}'),
    ],
)
def test_an_input_file_as_people_save_it(run, folder, name, content):
    folder.write(name, content)
    assert given(run(TYPED, "--input-file", name, "--json")) == {"count": 3, "version": "1.10", "flag": False}


def test_inputs_from_stdin_yield_to_options(run):
    assert given(run(ECHO, "--input-file", "-", "-i", "b=3", "--json", input="a: 1\nb: 2")) == {
        "a": 1,
        "b": 3,
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"[1]", "must be a map"), (b'{"a": 1,\n}', "in.json:"), ("あ".encode("cp932"), "UTF-8")],
)
def test_a_bad_input_file_names_the_cause(run, folder, content, cause):
    folder.write("in.json", content)
    done = run(ECHO, "--input-file", "in.json")
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_env_file_fills_in_what_is_not_set(run, folder, encoding):
    folder.write("dev.env", 'FIRST=one\r\nexport SECOND="two"\r\n'.encode(encoding))
    workflow = "steps: [{id: a, module: set}]\noutputs: {given: '${env.FIRST} ${env.SECOND}'}"
    assert given(run(workflow, "--env-file", "dev.env", "--json", env={"SECOND": "real"})) == "one real"


def test_an_env_file_is_not_interpolated(run, folder):
    folder.write("dev.env", '# keys\nA=1\nPASSED_ON\nB = p${A}$A # note\nC="${A}\n${D:-x}"\n')
    workflow = "steps: [{id: a, module: set}]\noutputs: {given: '${env.B} ${env.C}'}"
    assert given(run(workflow, "--env-file", "dev.env", "--json")) == "p${A}$A ${A}\n${D:-x}"


@pytest.mark.parametrize("line", ['KEY="hunter2', "KEY:hunter2", "set KEY=hunter2", "$env:KEY='hunter2'"])
def test_a_bad_line_of_an_env_file_is_located_and_not_shown(run, folder, line):
    folder.write("dev.env", f"A=1\r\n\r\n\r\n{line}\r\nB=2\r\n")
    done = run(ECHO, "--env-file", "dev.env")
    assert done.returncode == 2
    assert "dev.env:4: this line is not NAME=VALUE" in done.stderr
    assert "hunter2" not in done.stderr


def test_the_command_that_resumes_keeps_the_env_file(run, folder):
    folder.write("my dev.env", "A=1")
    done = run("steps: [{id: a, module: fail, inputs: {message: x}}]", "--env-file", "my dev.env")
    assert done.stderr.endswith("--env-file 'my dev.env'\n")


def test_dry_run_shows_the_plan_and_runs_nothing(run, folder):
    workflow = """
        inputs: {count: integer}
        triggers: [{cron: "@daily", inputs: {count: 1}}]
        steps:
          - {id: save, module: file.write, retries: 2, inputs: {path: out.txt, content: x}}
    """
    done = run(workflow, "--dry-run", "-i", "count=3")
    assert done.returncode == 0
    assert "count: 3" in done.stdout
    assert "Triggers:\n  cron @daily\n" in done.stdout
    assert "save  file.write  retries: 2" in done.stdout
    assert json.loads(run(workflow, "--dry-run", "-i", "count=3", "--json").stdout)["status"] == "pending"
    assert run(workflow, "--dry-run").returncode == 2
    assert sorted(path.name for path in folder.path.iterdir()) == ["flow.yaml", "tasks.py"]


def test_diagram_is_printed_before_and_after(run):
    before, during, after = run("steps: [{id: only, module: set}]", "--diagram").stderr.partition("✓ only  ")
    assert during
    assert before.count("```mermaid") == after.count("```mermaid") == 1


def test_a_loop_prints_few_lines_and_counts_its_failures(run):
    workflow = """
        tasks: [tasks.py]
        steps:
          - {id: each, module: divide, foreach: "${range(500)}", max_item_failures: unlimited,
             inputs: {by: "${item % 5}"}}
    """
    done = run(workflow)
    assert "500/500, 100 failed" in done.stderr
    assert "each[5]" in done.stderr
    assert len(done.stderr.splitlines()) < 25


def test_usage_is_summed_per_step(run):
    workflow = """
        tasks: [tasks.py]
        budget: {prices: {m: {input: 10, output: 100}}}
        steps: [{id: draft, module: model}, {id: each, module: model, foreach: [1, 2]}]
    """
    rows = [line.split() for line in run(workflow).stderr.splitlines()]
    assert ["draft", "1,200", "300", "0.0420"] in rows
    assert ["total", "3,600", "900", "0.1260"] in rows


def test_a_secret_is_in_no_output(run, tejun):
    secret = "hunter2-very/secret"
    workflow = """
        tasks: [tasks.py]
        steps:
          - {id: a, module: leak, retries: 1, retry_delay_seconds: 0, outputs: {echo: echo},
             inputs: {token: "${secrets.TOKEN}"}}
        outputs: {echo: "${echo}"}
    """
    env = {"TOKEN": secret}
    commands = [run(workflow, *options, env=env) for options in (["--diagram"], ["--json"])]
    commands += [tejun("show", "last", *options, env=env) for options in ([], ["--json"], ["--step", "a"])]
    for done in commands:
        assert "***" in done.stdout
        for form in (secret, base64.b64encode(secret.encode()).decode()):
            assert form not in done.stdout + done.stderr


def test_control_characters_in_users_text_are_spelt_out(run, tejun):
    workflow = r"""
        workflow_name: "name\e[2J"
        steps:
          - {id: a, module: set, inputs: {text: "\e]0;title\a\x9b31m\r"}}
          - {id: b, module: log, inputs: {message: "${text}"}}
          - {id: c, module: fail, if: initial_input.fail, inputs: {message: "${text}"}}
        outputs: {text: "${text}"}
    """
    commands = [run(workflow, "-i", f"fail={fail}", "--diagram") for fail in ("false", "true")]
    commands += [tejun("show", "last"), tejun("runs"), tejun("show", "last", "--json")]
    for done in commands:
        assert done.stdout + done.stderr
        assert not set(done.stdout + done.stderr) & set("\x1b\a\x9b")
    assert "\\x1b]0;title\\x07" in commands[0].stdout


def test_a_file_that_a_task_leaves_open_is_flushed_at_exit(folder, tejun):
    tasks = "from tejun import task\nlog = open('log.txt', 'w')\n@task\ndef note(): log.write('kept')"
    folder.write("tasks.py", tasks)
    folder.write("flow.yaml", "tasks: [tasks.py]\nsteps: [{id: a, module: note}]")
    assert tejun("run", "flow.yaml").returncode == 0
    assert (folder / "log.txt").read_text() == "kept"
