"""How long mocked workflow tests take, and how that grows with the number of tests and of steps."""

import json

from measuring import Job, duration, measure, new_folder, say, table, tejun

SIZES = ((100, 10), (1000, 10), (1, 1000), (1, 10_000))


def report(options):
    say("Measuring tests")
    results = measure({size: job(*size) for size in SIZES}, options.long_rounds)
    rows = [
        [f"{tests:,} of {steps:,} steps", duration(seconds), f"{megabytes:.0f} MB"]
        for (tests, steps), (seconds, megabytes) in results.items()
    ]
    return [table(["`tejun test`", "Time", "Peak memory"], rows)]


def job(tests, steps):
    """Each test retries a failure, and expects a path, a call and an output."""
    names = [f"s{n}" for n in range(steps)]
    calls = [
        {"id": name, "module": "llm", "inputs": {"prompt": "After ${text}"}, "outputs": {"text": "text"}}
        for name in names
    ]
    workflow = {"variables": {"text": ""}, "defaults": {"retries": 1}, "steps": calls, "outputs": {"text": "${text}"}}
    cases = []
    for number in range(tests):
        mocks = {name: {"outputs": {"text": f"{name} of {number}"}} for name in names}
        mocks["s0"] = [{"error": "overloaded"}, mocks["s0"]]
        expect = {
            "path": list(names),
            "calls": {"s1": {"prompt": f"After s0 of {number}"}},
            "outputs": {"text": f"{names[-1]} of {number}"},
        }
        cases.append({"name": f"case {number}", "mocks": mocks, "expect": expect})
    files = {"flow.yaml": workflow, "flow.test.yaml": {"workflow": "flow.yaml", "tests": cases}}
    folder = new_folder({name: json.dumps(content) for name, content in files.items()})
    return Job([tejun(), "test"], folder, f"{tests:,} passed")
