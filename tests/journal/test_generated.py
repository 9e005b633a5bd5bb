"""Generated workflows give the same result in memory and resumed after each journal write."""

import itertools
import random

import pytest
from support.conformance import TASKS
from support.crashes import after_each_crash

from tejun import TaskRunner


class Generator:
    """Concurrent failures never cancel each other here, so that there is one right result."""

    def __init__(self, seed):
        self.chance, self.numbers = random.Random(seed), itertools.count()

    def steps(self, depth):
        steps = [self.step(depth) for _ in range(self.chance.randint(1, 3))]
        for position, step in enumerate(steps):
            later = [each["id"] for each in steps[position + 1 :]]
            step["on_success"] = later[0] if later else "end"
            step["on_failure"] = self.chance.choice(["continue", "continue", "end", step["id"], *later])
            step["max_visits"] = 2 if step["on_failure"] == step["id"] and depth == 0 else 9
            if step["on_failure"] == step["id"] and depth:
                step["on_failure"] = "end"
            step["recovers"] = self.chance.random() < 0.2
        return steps

    def step(self, depth):
        number, pick = next(self.numbers), self.chance.choice
        earlier = f"default(v{self.chance.randrange(number + 1)}, default(last_error_step, 0))"
        step = {"id": f"s{number}"}
        match pick(["task", "task", "steps", "then", "parallel"] if depth < 2 else ["task"]):
            case "task":
                inputs = {"failures": pick([0, 0, 1, 2]), "value": f"${{[{earlier}, default(index, null)]}}"}
                step |= {
                    "module": "flaky",
                    "inputs": inputs,
                    "outputs": {"value": f"v{number}"},
                    "retries": pick([0, 1]),
                }
            case "steps":
                step["steps"] = self.steps(depth + 1)
            case "then":
                step |= {"if": earlier, "then": self.steps(depth + 1), "else": self.steps(depth + 1)}
            case "parallel":
                branches = [self.step(depth + 1) for _ in range(3)]
                branches[2]["needs"] = [each["id"] for each in branches[: pick([0, 1, 2])]]
                step |= {"parallel": branches, "fail_fast": False}
        loops = [
            {"foreach": [1, 2], "max_concurrency": 2, "max_item_failures": 2},
            {"foreach": [1, 2]},
            {"while": "index < 2"},
        ]
        return step | pick([*loops, {}, {}, {}, {}])


def essence(result):
    summary = result.to_dict()
    return summary | {"run_id": None, "steps": sorted((step.id, step.status, step.attempts) for step in result.steps)}


@pytest.mark.parametrize("seed", range(30))
def test_a_crash_at_any_write_changes_nothing(folder, seed):
    generator = Generator(seed)
    flow = {"defaults": {"retry_delay_seconds": 0}, "steps": generator.steps(0), "finally": generator.steps(2)}
    expected = essence(TaskRunner(flow, tasks=[TASKS]).run())
    for result in after_each_crash(flow, {}, ".tejun", [TASKS]):
        assert essence(result) == expected
