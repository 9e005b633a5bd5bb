"""Shapes that would cost far more than their size. bench/limits.py measures them; here is what users are told."""

import json

import pytest

from tejun import TaskRunner, WorkflowError, check_workflow, load_workflow


def run(expression, **inputs):
    return TaskRunner({"steps": [{"id": "a", "module": "set", "inputs": {"x": f"${{{expression}}}"}}]}).run(inputs)


def refusal(steps):
    with pytest.raises(WorkflowError) as raised:
        load_workflow({"steps": steps})
    return raised.value


@pytest.mark.parametrize(
    ("expression", "limit"),
    [
        ("[[x, x] for x in " * 30 + "['a' * 10**6]" + "]" * 30, "200,000,000 characters"),
        ("[big for big in [range(10**6)] for n in range(1000)]", "5,000,000 elements"),
        ("{n: {'doc': doc} for doc in ['a' * 10**6] for n in range(1000)}", "200,000,000 characters"),
        ("[len(big[n:]) for big in [range(10**6)] for n in range(1000)]", "5,000,000 elements"),
        ("split(',' * 10**7, ',')", "5,000,000 elements"),
    ],
    ids=["doubling", "one list many times", "one text many times", "slices", "split"],
)
def test_what_is_held_many_times_counts_each_time(expression, limit):
    assert limit in run(expression).error.message


def test_data_that_is_only_passed_on_does_not_count():
    rows = [list(range(1_000_000)) for _ in range(6)]
    assert run("len([row for row in initial_input.rows if row])", rows=rows)["x"] == 6


@pytest.mark.parametrize("extra", [[], [[1], {"a": 1}]], ids=["scalars", "mixed"])
def test_in_gives_the_same_answers_inside_a_loop(extra):
    known, asked = [*range(200), "a", None, *extra], [1, 1.0, True, "1", "a", None, 2.5, -1, [1], {"a": 1}]
    found = run("[each in initial_input.known for each in initial_input.asked]", known=known, asked=asked)["x"]
    assert found == [*[True] * 6, False, False, bool(extra), bool(extra)]


@pytest.mark.parametrize("pattern", [r"^(a+)+$", r"^(\w+\s?)*$", r"(?:.*)*x", r"^([a-z]{1,}|-)+?$", r"^(a*b*)*$"])
def test_a_pattern_that_repeats_a_repeat_is_refused(pattern):
    assert "possessive" in run("matches('a', initial_input.p)", p=pattern).error.message


@pytest.mark.parametrize(
    "pattern",
    [r"^(\w++\.?)+$", r"^(\w+\.)+\w+$", r"^\w+(\.\w+)*$", r"(a+)+", r"^(a|b|[.+])+$", r"(\w+)?\.", r"(a+)++\."],
)
def test_other_patterns_are_not(pattern):
    assert run("matches('a.b', initial_input.p)", p=pattern)["x"] is True


def test_a_long_expression_is_refused():
    assert "100,000 characters" in str(refusal([{"id": "a", "module": "log", "if": "1 or " * 30_000 + "1"}]))


def test_a_long_chain_of_needs_is_pointed_to_a_group():
    chain = [{"id": f"b{n}", "module": "set", "needs": [f"b{n - 1}"] if n else []} for n in range(1500)]
    [problem] = refusal([{"id": "all", "parallel": chain}]).diagnostics
    assert problem.rule == "limit"
    assert "`steps` group" in problem.hint


def test_of_many_problems_all_are_listed_and_the_first_are_explained():
    error = refusal([{"id": f"step{n}", "module": "set", "on_failure": f"tsep{n}"} for n in range(500)])
    assert len(error.diagnostics) == 500
    assert error.diagnostics[77].hint == 'did you mean "step77"?'
    assert str(error).endswith("… and 400 more")


def test_of_many_unknown_names_all_are_found_and_the_first_get_hints():
    steps = [{"id": f"s{n}", "module": "set", "inputs": {f"name{n}": f"${{nmae{n}}}"}} for n in range(150)]
    found = [each for each in check_workflow({"steps": steps}) if each.rule == "unknown-name"]
    assert [bool(each.hint) for each in found] == [True] * 100 + [False] * 50


def test_a_long_line_is_shown_only_around_the_problem(folder):
    steps = [{"id": f"s{n}", "module": "set"} for n in range(1000)]
    steps[500]["retrys"] = 1
    with pytest.raises(WorkflowError, match=r'….{60}"retrys".{72}…\n') as raised:
        load_workflow(folder.write("flow.json", json.dumps({"steps": steps})).name)
    assert len(str(raised.value)) < 400
