"""How long `check` takes, against a plain run, and how that grows with the number of steps.

Usage: python bench/check.py [REPEATS]. Each figure is the best of that many.
"""

import gc
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tejun import ServiceRegistry, check_workflow, load_workflow

REPEATS = int(sys.argv[1]) if sys.argv[1:] else 3
TASKS = "from tejun import task\n@task\ndef work(value=None): return {'value': value}"

registry = ServiceRegistry()
registry.register_module("work", lambda value=None: {"value": value})


def work(n, reads=None, **keys):
    inputs = {"value": f"${{{reads}}}" if reads else 0}
    return {"id": f"s{n}", "module": "work", "inputs": inputs, "outputs": {"value": f"v{n}"}, **keys}


def chain(size):
    return [{"id": f"s{n}", "module": "set", "inputs": {f"v{n}": f"${{v{n - 1}}}" if n else 0}} for n in range(size)]


def one_handler(size):
    steps = [work(n, n and f"v{n - 1}", on_failure="handler") for n in range(size - 1)]
    return [*steps, {"id": "handler", "module": "log", "inputs": {"message": "${last_error_message}"}}]


def far_conditions(size):
    """2 ** (size / 2) paths. Each reader is under the same `if` as its setter, half the file away."""
    half = size // 2
    setters = [work(n, **{"if": f"initial_input.c{n}"}) for n in range(half)]
    return setters + [work(half + n, f"v{n}", **{"if": f"initial_input.c{n}"}) for n in range(half)]


def one_condition(size):
    return [work(n, n and "v0", **{"if": "initial_input.c"}) for n in range(size)]


def loops(size):
    rules = [[{"when": f"v{n} > 3", "goto": f"s{n}"}] for n in range(size)]
    return [work(n, f"v{n // 2}" if n else None, on_success=rules[n]) for n in range(size)]


def imported(size):
    """Blocks as an importer writes them: every branch has `needs`, and asks whether those succeeded."""

    def branch(n):
        if n % 100 < 5:
            return work(n, **{"if": f"initial_input.c{n}"})
        needs = sorted({f"s{n - 5}", f"s{n - n % 5 - 1}"})
        guard = " and ".join(f'steps.{need}.status == "succeeded"' for need in needs)
        return work(n, f"v{n - n % 100 + n % 5}", needs=needs, **{"if": guard})

    return [{"id": f"p{n}", "parallel": [branch(m) for m in range(n, n + 100)]} for n in range(0, size, 100)]


def best(action, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        gc.collect()
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times) * 1000


def in_process(steps):
    workflow = load_workflow({"steps": steps})
    assert check_workflow(workflow, registry=registry) == []
    return best(lambda: check_workflow(workflow, registry=registry))


def command(steps, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tasks.py").write_text(TASKS)
        Path(folder, "flow.json").write_text(json.dumps({"tasks": ["tasks.py"], "steps": steps}))
        line = [sys.executable, "-m", "tejun", *arguments, "flow.json"]
        return best(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))


def main():
    measures = {"check_workflow, once loaded": in_process, "tejun check": lambda steps: command(steps, "check")}
    for title, measure in measures.items():
        print(f"{title:28}{'100 steps':>12}{'1,000':>12}{'10,000':>12}   growth")
        for shape in (chain, one_handler, far_conditions, one_condition, loops, imported):
            small, medium, large = (measure(shape(size)) for size in (100, 1000, 10_000))
            times = "".join(f"{each:9.1f} ms" for each in (small, medium, large))
            print(f"  {shape.__name__:26}{times}   {medium / small:.1f}x, {large / medium:.1f}x")
    check, run = command(chain(1000), "check"), command(chain(1000), "run", "--quiet")
    print(f"A chain of 1,000: tejun check {check:.0f} ms, tejun run --quiet {run:.0f} ms ({check / run:.2f}x)")


if __name__ == "__main__":
    main()
