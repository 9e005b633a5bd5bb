"""How long `check` takes on workflows that are hard for it, and how that grows with the number of steps."""

import json

from measuring import Job, duration, measure, new_folder, say, table, tejun

TASKS = "from tejun import task\n@task\ndef work(value=None): return {'value': value}"
SIZES = (100, 1000, 10_000)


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


SHAPES = {
    "A chain": chain,
    "One handler for every step": one_handler,
    "A condition for each pair of steps": far_conditions,
    "One condition on every step": one_condition,
    "A loop on every step": loops,
    "Parallel blocks with `needs`": imported,
}


def report(options):
    say("Measuring check")
    rows = []
    for title, shape in SHAPES.items():
        jobs = {size: job(shape(size)) for size in SIZES}
        small, medium, large = (each.seconds for each in measure(jobs, options.long_rounds).values())
        rows.append([title, *map(duration, (small, medium, large)), f"{large / medium:.1f}×"])
    return [table(["`tejun check`", *(f"{size:,} steps" for size in SIZES), "Last growth"], rows)]


def job(steps):
    folder = new_folder({"tasks.py": TASKS, "flow.json": json.dumps({"tasks": ["tasks.py"], "steps": steps})})
    return Job([tejun(), "check", "flow.json"], folder, "No problems")
