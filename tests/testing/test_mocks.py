import pytest

CHILD = """
    steps:
      - {id: ask, module: Model, inputs: {q: "${initial_input.q}"}, outputs: {text: text}}
    outputs: {text: "${text}"}
"""


def test_a_list_answers_call_by_call_and_its_last_entry_repeats(passes):
    passes(
        """
        steps:
          - {id: poll, module: NoSuchTask, while: index < 3, retries: 1, inputs: {n: "${index}"}, outputs: {v: v}}
        """,
        """
        mocks:
          poll: [{error: busy}, {outputs: {v: 1}}, {outputs: {v: 2}}]
        expect:
          path: [poll, poll, poll]
          variables: {v: 2}
          calls: {poll: [{n: 0}, {n: 0}, {n: 1}, {n: 2}]}
        """,
    )


@pytest.mark.parametrize("concurrency", [1, 2, 8])
def test_a_list_answers_in_element_order_at_any_concurrency(passes, concurrency):
    passes(
        f"""
        steps:
          - id: each
            foreach: [30, 20, 10]
            max_concurrency: {concurrency}
            outputs: {{v: all}}
            steps:
              - {{id: wait, module: sleep, inputs: {{seconds: "${{item}}"}}}}
              - {{id: ask, module: Model, retries: 1, inputs: {{n: "${{item}}"}}, outputs: {{v: v}}}}
        """,
        """
        mocks:
          ask: [{error: busy}, {outputs: {v: a}}, {outputs: {v: b}}, {outputs: {v: c}}]
        expect:
          variables: {all: [a, b, c]}
          calls: {ask: [{n: 30}, {n: 30}, {n: 20}, {n: 10}]}
        """,
    )


def test_one_element_can_have_its_own_mock_and_the_loop_stays_concurrent(passes):
    passes(
        """
        timeout_seconds: 15
        steps:
          - {id: ask, module: M, foreach: [a, b, c], max_concurrency: 3, max_item_failures: 1, outputs: {v: all}}
        """,
        """
        mocks:
          ask: {outputs: {v: 1}, seconds: 10}
          ask[1]: {error: no}
        expect: {variables: {all: [1, null, 1]}}
        """,
    )


@pytest.mark.parametrize(
    ("keys", "mock", "calls"),
    [
        ("", "error: x", 3),
        ("", "error_type: PermanentError", 1),
        ("", "error_type: Rejected", 1),
        ("", "error_type: [BadKey, PermanentError]", 1),
        ("retry_on: OSError", "error_type: ConnectionResetError", 3),
        ("retry_on: OSError", "error_type: ValueError", 1),
        ("retry_on: Overloaded", "error_type: Overloaded", 3),
        ("idempotent: false", "error: x", 1),
        ("idempotent: false", "error_type: RetryableError", 3),
        ("idempotent: false", "retry_after: 100", 3),
        ("", "retry_after: 301", 1),
    ],
)
def test_the_error_type_decides_about_retries(passes, keys, mock, calls):
    found = passes(
        f"steps: [{{id: a, module: M, retries: 2, {keys}}}]",
        f"mocks: {{a: {{{mock}}}}}\nexpect: {{status: failed}}",
    )
    assert found.steps[0].attempts == calls


def test_waits_take_no_time(passes):
    passes(
        """
        steps:
          - {id: nap, module: sleep, inputs: {seconds: 86400}}
          - {id: a, module: M, foreach: [1, 2, 3], rate_limit: 1/day, retries: 1, retry_delay_seconds: 300}
        """,
        "mocks: {a: [{error: x}, {outputs: {}}]}\nexpect: {path: [nap, a]}",
    )


@pytest.mark.parametrize(
    ("step", "mocks"),
    [
        ("module: sleep, inputs: {seconds: 601}", "{}"),
        ("steps: [{id: b, module: sleep, inputs: {seconds: 601}}]", "{}"),
        ("module: M", "{a: {seconds: 601}}"),
        ("module: approval", "{a: {hangs: true}}"),
    ],
)
def test_timeouts_still_happen(passes, step, mocks):
    passes(f"steps: [{{id: a, timeout_seconds: 600, {step}}}]", f"mocks: {mocks}\nexpect: {{error: after 600 s}}")


def test_sleep_refuses_what_the_real_one_does(passes):
    passes("steps: [{id: a, module: sleep, inputs: {seconds: -1}}]", "expect: {error: zero or more}")


def test_a_hang_that_nothing_ends_fails_the_test(verdict):
    found = verdict("steps: [{id: a, module: M}]", "mocks: {a: {hangs: true}}\nexpect: {status: failed}")
    assert "nothing times it out" in found.explanation


def test_a_sub_workflow_is_mocked_inside_or_as_a_whole(folder, passes):
    folder.write("child.yaml", CHILD)
    passes(
        """
        steps:
          - {id: one, workflow: child.yaml, inputs: {q: first}, outputs: {text: a}}
          - {id: two, workflow: child.yaml, inputs: {q: second}, outputs: {text: b}}
        """,
        """
        mocks:
          one/ask: {outputs: {text: inner}}
          two: {outputs: {text: whole}}
        expect:
          path: [one, one/ask, two]
          variables: {a: inner, b: whole}
          calls: {one/ask: {q: first}, two: {q: second}, two/ask: []}
        """,
    )


def test_mocking_a_nested_workflow_step_leaves_other_callers_of_its_file_alone(folder, passes):
    folder.write("child.yaml", CHILD)
    folder.write("middle.yaml", "steps: [{id: sub, workflow: child.yaml, inputs: {q: 1}}]")
    passes(
        "steps: [{id: one, workflow: middle.yaml}, {id: two, workflow: middle.yaml}]",
        """
        mocks: {one/sub: {outputs: {}}, two/sub/ask: {outputs: {text: t}}}
        expect: {path: [one, one/sub, two, two/sub, two/sub/ask]}
        """,
    )


@pytest.mark.parametrize("handling", ["on_failure: continue", "foreach: [1, 2], max_item_failures: unlimited"])
def test_an_unmocked_step_is_not_run_and_fails_the_test_even_if_handled(folder, verdict, handling):
    found = verdict(
        f"steps: [{{id: a, module: file.write, inputs: {{path: out, content: x}}, {handling}}}]",
        "expect: {status: failed}",
    )
    assert [problem.rule for problem in found.problems] == ["unmocked"]
    assert not (folder / "out").exists()


def test_tasks_need_not_import_unless_a_step_is_real(folder, passes, verdict):
    folder.write("tasks.py", "import a_library_that_is_missing")
    workflow = "tasks: [tasks.py]\nsteps: [{id: a, module: Mine}]"
    passes(workflow, "mocks: {a: {outputs: {}}}\nexpect: {path: [a]}")
    assert "tasks.py failed to import" in verdict(workflow, "real: [a]\nexpect: {path: [a]}").explanation


def test_a_real_step_runs_beside_tasks_that_do_not_exist(folder, passes):
    folder.write("mine.py", "from tejun import task\n@task\ndef double(n: int): return n * 2")
    passes(
        """
        steps:
          - {id: a, module: Absent, outputs: {n: n}}
          - {id: b, module: double, timeout_seconds: 60, inputs: {n: "${n}"}, outputs: {result: twice}}
        """,
        "real: [b]\nmocks: {a: {outputs: {n: 21}}}\nexpect: {variables: {twice: 42}}",
        tasks=["mine.py"],
    )


def test_a_real_step_times_out_in_real_time(folder, passes):
    folder.write("mine.py", "from tejun import task\n@task\ndef slow(ctx): ctx.sleep(600)")
    passes(
        "tasks: [mine.py]\nsteps: [{id: a, module: slow, timeout_seconds: 0.05}]",
        "real: [a]\nexpect: {error: timed out}",
    )


def test_env_and_run_facts_come_from_the_test_alone(passes, monkeypatch):
    monkeypatch.setenv("OTHER", "from the machine")
    passes(
        """
        steps: [{id: a, module: set, inputs: {v: "${env.PORT} ${default(env.OTHER, '-')} ${run.id} ${run.started_at}"}}]
        """,
        "env: {PORT: 1.10}\nrun: {id: abc}\nexpect: {variables: {v: '1.10 - abc 2026-01-01T00:00:00+00:00'}}",
    )


SENDS_A_SECRET = """
    steps:
      - {id: a, module: M, inputs: {auth: "Bearer ${secrets.FLOW_KEY}", port: "${int(secrets.FLOW_PORT)}", n: 1}}
"""


def test_secrets_need_not_be_set(passes):
    passes(SENDS_A_SECRET, "mocks: {a: {outputs: {}}}\nexpect: {calls: {a: {auth: Bearer ***}}}")


def test_a_test_can_give_a_secret_or_unset_it(passes):
    passes(
        SENDS_A_SECRET,
        "env: {FLOW_KEY: abcdef, FLOW_PORT: 80}\nmocks: {a: {}}\nexpect: {calls: {a: {auth: Bearer abcdef}}}",
    )
    passes(SENDS_A_SECRET, "env: {FLOW_KEY: null}\nmocks: {a: {}}\nexpect: {error: FLOW_KEY is not set}")


def test_a_difference_never_shows_a_secret(verdict, monkeypatch):
    monkeypatch.setenv("FLOW_KEY", "hunter2-hunter2")
    monkeypatch.setenv("FLOW_PORT", "8080")
    found = verdict(SENDS_A_SECRET, "mocks: {a: {}}\nexpect: {calls: {a: {auth: other}}}")
    assert 'is "Bearer ***"' in found.explanation
    assert "hunter2" not in found.explanation
