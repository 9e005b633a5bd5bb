"""tejun beside other engines: time, memory and installed size."""

import chart
from measuring import duration, measure, megabytes_in, say, table
from peers import ENGINES, install, tejun_job

WORK = {"5 steps": ("chain", 5), "1,000 steps": ("chain", 1000), "1,000 waits of 50 ms": ("waits", 1000)}
NO_JOURNAL, COMMANDS = "tejun, journal off", "tejun, waiting in commands"


def report(options):
    environments = {name: install(name) for name in dict.fromkeys(["tejun", "pypyr", *options.peers])}
    results = {title: _compare(title, environments, options) for title in WORK}
    names = list(max(results.values(), key=len))

    def rows(cell):
        return [
            [name, *(cell(each[name], each["pypyr"]) if name in each else "" for each in results.values())]
            for name in names
        ]

    times = rows(lambda own, base: f"{duration(own.seconds)} ({own.seconds / base.seconds:.2f})")
    memory = rows(lambda own, _: f"{own.megabytes:.1f} MB")
    seconds = {title: {name: each[name].seconds for name in environments} for title, each in results.items()}
    options.chart.write_text(chart.draw(seconds, ours="tejun"), encoding="utf-8")
    [package] = environments["tejun"].glob("lib/*/site-packages/tejun")
    own, bytecode = megabytes_in(package), megabytes_in(*package.rglob("__pycache__"))
    return [
        table(["Time (and its ratio to pypyr's)", *WORK], times),
        table(["Peak memory", *WORK], memory),
        table(["Installed", "Packages", "Size with bytecode"], [_size(*each) for each in environments.items()]),
        f"Beside PyYAML, tejun's own files are {own - bytecode:.2f} MB, and their bytecode {bytecode:.2f} MB.",
    ]


def _compare(title, environments, options):
    say(f"Measuring {title}")
    kind, n = WORK[title]
    programs = environments["tejun"] / "bin"
    jobs = {"tejun": tejun_job(programs, kind, n), NO_JOURNAL: tejun_job(programs, kind, n, ["--no-store"])}
    if kind == "waits":
        jobs[COMMANDS] = tejun_job(programs, "commands", n)
    jobs["pypyr"] = ENGINES["pypyr"].job(environments["pypyr"] / "bin", kind, n)
    others = {name: ENGINES[name].job(path / "bin", kind, n) for name, path in environments.items() if name not in jobs}
    # The others take up to a hundred times as long, and the disk is still busy after them.
    return measure(jobs, options.rounds) | measure(others, options.long_rounds)


def _size(name, path):
    version = ENGINES[name].packages[0].partition("==")[2]
    packages = len(list(path.glob("lib/*/site-packages/*.dist-info")))
    return [f"{name} {version}".strip(), packages, f"{megabytes_in(path / 'lib', path / 'bin'):.1f} MB"]
