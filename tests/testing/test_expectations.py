import pytest

FLOW = """
    steps:
      - {id: ask, module: M, inputs: {q: why, options: {n: 1, fast: true}}, config: {size: 2}, outputs: {v: v}}
      - {id: unused, module: M, if: false}
      - {id: done, module: log, inputs: {message: "${v}"}}
    outputs: {v: "${v}"}
"""
MOCKS = "mocks: {ask: {outputs: {v: {rows: [{id: 1, name: a}], day: {$tejun: [date, 2026-01-02]}}}}}\n"


@pytest.mark.parametrize(
    "expectation",
    [
        "path: [ask, done]",
        "outputs: {v: {rows: [{id: 1.0}]}}",
        "outputs: {v: {day: 2026-01-02}}",
        "calls: {ask: {options: {n: 1}}, unused: []}",
        "config: {ask: {size: 2}}",
    ],
)
def test_what_holds(passes, expectation):
    passes(FLOW, f"{MOCKS}expect:\n  {expectation}")


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        ("status: failed", "the run was expected to fail, but it succeeded"),
        ("error: boom", "the run was expected to fail, but it succeeded"),
        ("path: [ask]", 'after "ask" the run went to "done", where the end was expected'),
        ("path: [ask, unused, done]", 'after "ask" the run went to "done", where "unused" was expected'),
        ("path: []", 'at its start the run went to "ask", where the end was expected'),
        ("outputs: {v: {rows: [{id: '1'}]}}", 'outputs.v.rows[0].id is 1, but "1" was expected'),
        ("outputs: {v: {rows: [{id: true}]}}", "outputs.v.rows[0].id is 1, but true was expected"),
        ("outputs: {v: {rows: []}}", 'outputs.v.rows is [{"id": 1, "name": "a"}], but [] was expected'),
        ("variables: {w: null}", "variables.w is missing"),
        ("calls: {ask: {q: how}}", '"ask": inputs.q is "why", but "how" was expected'),
        ("calls: {ask: []}", '"ask" was called once, but expected 0 times'),
        ("calls: {unused: {}}", '"unused" was never called'),
        ("config: {ask: {size: 3}}", '"ask": config.size is 2, but 3 was expected'),
        ("config: {ask: {}}\n  exact: true", '"ask": config.size is 2, and was not expected'),
    ],
)
def test_a_difference_says_what_and_points_at_its_line(verdict, expectation, message):
    [problem] = verdict(FLOW, f"{MOCKS}expect:\n  {expectation}").problems
    assert (problem.message, problem.at.line) == (message, 5)


def test_a_run_is_expected_to_succeed_unless_told_otherwise(verdict):
    [problem] = verdict(FLOW, "mocks: {ask: {error: boom}}\nexpect: {path: [ask], outputs: {v: 1}}").problems
    assert 'but it failed: step "ask" failed: boom (flow.yaml:2:5)' in problem.message


def test_the_wrong_error(verdict):
    found = verdict(FLOW, "mocks: {ask: {error: boom}}\nexpect: {error: bang}")
    assert 'does not contain "bang"' in found.explanation


def test_long_text_is_shown_as_a_diff(verdict):
    found = verdict(FLOW, 'mocks: {ask: {outputs: {v: "a\\nb \\nc"}}}\nexpect: {outputs: {v: "a\\nb\\nc"}}')
    assert '\n    a\n  - b\n  + "b "\n    c' in found.explanation


def test_a_long_line_is_shown_where_it_differs(verdict):
    start = "word " * 200
    found = verdict(FLOW, f"mocks: {{ask: {{outputs: {{v: {start}new}}}}}}\nexpect: {{outputs: {{v: {start}old}}}}")
    assert "word old\n" in found.problems[0].hint
    assert "word new" in found.problems[0].hint


@pytest.mark.parametrize(
    ("path", "passed"),
    [
        ("both, left, a, b, right, after", True),
        ("both, left, right, a, b, after", True),
        ("both, right, left, a, b, after", True),
        ("both, left, b, a, right, after", False),
        ("both, left, a, b, after, right", False),
    ],
)
def test_branches_may_be_listed_in_any_order(verdict, path, passed):
    workflow = """
        steps:
          - id: both
            parallel:
              - {id: left, steps: [{id: a, module: set}, {id: b, module: set}]}
              - {id: right, module: set}
          - {id: after, module: set}
    """
    assert verdict(workflow, f"expect: {{path: [{path}]}}").passed is passed
