"""Generated workflows give the same result in memory and resumed after each journal write."""

import itertools
import tempfile

from hypothesis import given, settings, strategies as st
from support.conformance import TASKS
from support.crashes import after_each_crash

from tejun import TaskRunner

LOOPS = [
    {},
    {},
    {},
    {"foreach": [1, 2]},
    {"foreach": [1, 2], "max_concurrency": 2, "max_item_failures": 2},
    {"while": "index < 2"},
]


@st.composite
def workflows(draw):
    """Concurrent failures never cancel each other here, so that there is one right result."""
    numbers = itertools.count()

    def pick(choices):
        return draw(st.sampled_from(choices))

    def steps(depth):
        listed = [step(depth) for _ in range(draw(st.integers(1, 3)))]
        for position, each in enumerate(listed):
            later = [other["id"] for other in listed[position + 1 :]]
            itself = [each["id"]] if depth == 0 else []
            each["on_success"] = later[0] if later else "end"
            each["on_failure"] = pick(["continue", "end", *itself, *later])
            each["max_visits"] = 2 if each["on_failure"] == each["id"] else 9
            each["recovers"] = draw(st.booleans())
        return listed

    def step(depth):
        number = next(numbers)
        earlier = f"default(v{draw(st.integers(0, number))}, default(last_error_step, 0))"
        match pick(["task", "task", "steps", "then", "parallel"] if depth < 2 else ["task"]):
            case "task":
                inputs = {"failures": pick([0, 0, 1, 2]), "value": f"${{[{earlier}, default(index, null)]}}"}
                body = {"module": "flaky", "inputs": inputs, "outputs": {"value": f"v{number}"}}
                body["retries"] = pick([0, 1])
            case "steps":
                body = {"steps": steps(depth + 1)}
            case "then":
                body = {"if": earlier, "then": steps(depth + 1), "else": steps(depth + 1)}
            case "parallel":
                branches = [step(depth + 1) for _ in range(3)]
                branches[2]["needs"] = [each["id"] for each in branches[: pick([0, 1, 2])]]
                body = {"parallel": branches, "fail_fast": False}
        return {"id": f"s{number}"} | body | pick(LOOPS)

    return {"defaults": {"retry_delay_seconds": 0}, "steps": steps(0), "finally": steps(2)}


def essence(result):
    summary = result.to_dict()
    return summary | {"run_id": None, "steps": sorted((step.id, step.status, step.attempts) for step in result.steps)}


@settings(max_examples=30)
@given(workflows())
def test_a_crash_at_any_write_changes_nothing(flow):
    expected = essence(TaskRunner(flow, tasks=[TASKS]).run())
    with tempfile.TemporaryDirectory() as directory:
        for result in after_each_crash(flow, {}, directory, [TASKS]):
            assert essence(result) == expected
