"""The same two kinds of work for each engine. The folders beside this file hold the engines' Python code.

A `chain` passes a number through `n` steps that each add one. `waits` waits 50 ms `n` times, 100 at a time.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from measuring import ROOT, Job, environment, new_folder

HERE = Path(__file__).parent


class Engine(NamedTuple):
    """`job(programs, kind, n)` prepares the work. The first package is the engine itself."""

    packages: tuple[str, ...]
    job: Callable[[Path, str, int], Job]


def install(name):
    return environment(name, *ENGINES[name].packages)


def tejun_job(programs, kind, n, options=()):
    """Also knows `commands`, which are waits in subprocesses, `elements` of a foreach, and passing a `large` value."""

    def step(number, module, value):
        wiring = f"inputs:\n      x: {value}\n    outputs:\n      x: v{number}"
        return f"  - id: s{number}\n    module: {module}\n    {wiring}\n"

    def passing(module, first):
        return "".join(step(number, module, f"${{v{number - 1}}}" if number else first) for number in range(n))

    def looping(module, inputs, output, at_once):
        keys = f"foreach: {list(range(n))}\n    max_concurrency: {at_once}\n    inputs: {inputs}"
        return f"  - id: each\n    module: {module}\n    {keys}\n    outputs: {{{output}: results}}\n"

    match kind:
        case "chain":
            steps, total = passing("add_one", 0), f"v{n - 1}"
        case "large":
            steps, total = passing("pass_on", "null"), f"len(v{n - 1}) // 10000000 * {n}"
        case "waits":
            steps, total = looping("wait", "{}", "x", 100), "sum(results)"
        case "commands":
            steps, total = looping("shell", "{command: [sleep, '0.05']}", "exit_code", 100), "len(results)"
        case "elements":
            steps, total = looping("add_one", "{x: 0}", "x", 1), "sum(results)"
    text = f"tasks: [tasks.py]\nsteps:\n{steps}outputs:\n  total: ${{{total}}}\n"
    folder = new_folder({"flow.yaml": text}, copy_of=HERE / "tejun")
    # Printing every variable as JSON would copy the large value a hundred times.
    printing, proof = ([], f"total: {n}\n") if kind == "large" else (["--json"], f'"outputs": {{"total": {n}}}')
    return Job([programs / "tejun", "run", "flow.yaml", *printing, *options], folder, proof)


def _pypyr(programs, kind, n):
    if kind == "chain":
        values = ["0", *(f"'{{v{number}}}'" for number in range(n - 1))]
        steps = [f"  - name: add_one\n    in:\n      x: {x}\n      out: v{number}\n" for number, x in enumerate(values)]
        steps[-1] += "      last: true\n"
    else:  # It runs only commands concurrently, and with no cap, so they go in waves.
        steps = ["  - name: pypyr.steps.cmds\n    in:\n      cmds:\n" + "        - sleep 0.05\n" * 100] * (n // 100)
    folder = new_folder({"flow.yaml": "steps:\n" + "".join(steps)}, copy_of=HERE / "pypyr")
    return Job([programs / "pypyr", "flow"], folder, f"total: {n}\n" if kind == "chain" else "")


def _yaml_workflow(programs, kind, n):
    def call(function, *arguments):
        return {"task": "python_function", "inputs": {"module": "steps", "function": function, "args": arguments}}

    if kind == "chain":
        values = [0, *(f"{{{{ steps.s{number}.result }}}}" for number in range(n - 1))]
        steps = [{"name": f"s{number}", **call("add_one", x, n)} for number, x in enumerate(values)]
    else:  # A batch waits for each chunk, so only a single chunk keeps 100 under way.
        inputs = {"items": list(range(n)), "chunk_size": n, "max_workers": 100, "task": call("wait", n)}
        steps = [{"name": "each", "task": "batch", "inputs": inputs}]
    text = "name: bench\nsteps:\n" + "".join(f"  - {json.dumps(step)}\n" for step in steps)
    folder = new_folder({"flow.yaml": text}, copy_of=HERE / "yaml-workflow")
    return Job([programs / "yaml-workflow", "run", "flow.yaml"], folder, f"total: {n}\n", {"PYTHONPATH": str(folder)})


def _go_task(programs, kind, n):
    """It has no Python steps and passes no values, so its chain calls the shell's built-in `true`."""
    key, command = ("cmds", "true") if kind == "chain" else ("deps", "sleep 0.05")
    calls = "".join(f"      - task: s{number}\n" for number in range(n))
    tasks = "".join(f"  s{number}:\n    cmds: ['{command}']\n" for number in range(n))
    text = f"version: '3'\nsilent: true\ntasks:\n  default:\n    {key}:\n{calls}{tasks}"
    return Job([programs / "task", "--concurrency", "100"], new_folder({"Taskfile.yml": text}))


def _library(name, programs, kind, n):
    return Job([programs / "python", "main.py", kind, str(n)], new_folder(copy_of=HERE / name), f"total: {n}\n")


ENGINES = {
    "tejun": Engine((str(ROOT),), tejun_job),
    "pypyr": Engine(("pypyr==5.9.1",), _pypyr),
    "yaml-workflow": Engine(("yaml-workflow==0.9.6",), _yaml_workflow),
    "go-task": Engine(("go-task-bin==3.54.0",), _go_task),
    "langgraph": Engine(("langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.1.2"), partial(_library, "langgraph")),
    "dbos": Engine(("dbos==3.9.0",), partial(_library, "dbos")),
    "prefect": Engine(("prefect==3.9.8",), partial(_library, "prefect")),
}
