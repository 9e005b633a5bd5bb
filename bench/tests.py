"""How long 100 mocked tests take, against a plain run of 1,000 steps, and how that grows with size.

Run it from anywhere: python bench/tests.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml


def write_tests(folder, tests, steps):
    """Each test retries a failure, and expects a path, a call and an output."""
    names = [f"s{n}" for n in range(steps)]
    calls = [
        {"id": name, "module": "llm", "inputs": {"prompt": "After ${text}"}, "outputs": {"text": "text"}}
        for name in names
    ]
    workflow = {"variables": {"text": ""}, "defaults": {"retries": 1}, "steps": calls, "outputs": {"text": "${text}"}}
    (folder / "flow.yaml").write_text(yaml.safe_dump(workflow))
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
    (folder / "flow.test.yaml").write_text(yaml.safe_dump({"workflow": "flow.yaml", "tests": cases}))


def best(action, rounds=5):
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)


def command(folder, *arguments):
    line = [sys.executable, "-m", "tejun", *arguments]
    return best(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))


def time_tests(folder, tests, steps):
    write_tests(folder, tests, steps)
    return command(folder, "test")


def main(folder):
    steps = [{"id": f"s{n}", "module": "set", "inputs": {"v": "${v + 1}"}} for n in range(1000)]
    (folder / "plain.yaml").write_text(yaml.safe_dump({"variables": {"v": 0}, "steps": steps}))
    tested = time_tests(folder, 100, 10)
    print(f"tejun test, 100 tests of 10 steps: {tested * 1000:.0f} ms")
    for options in (["--quiet"], ["--quiet", "--no-store"]):
        plain = command(folder, "run", "plain.yaml", *options)
        print(f"  {tested / plain:.2f} x a run of 1,000 steps with {' '.join(options)} ({plain * 1000:.0f} ms)")
    print(f"ten times the tests: {time_tests(folder, 1000, 10) / tested:.1f} x the time")
    print(f"ten times the steps: {time_tests(folder, 1, 10_000) / time_tests(folder, 1, 1000):.1f} x the time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
