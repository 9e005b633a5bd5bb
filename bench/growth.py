"""How time, memory and the journal grow with steps, elements, the size of a value and the number of stored runs."""

import sqlite3
import time
from contextlib import closing

from measuring import Job, duration, measure, megabytes_in, run_once, say, table, tejun
from peers import tejun_job

SIZES = (1000, 10_000, 100_000)


def report(options):
    return [_sizes(options.long_rounds), _large_value(options.long_rounds), _stored_runs(options.rounds)]


def _sizes(rounds):
    rows = []
    for kind, noun in {"chain": "steps", "elements": "elements"}.items():
        say(f"Measuring more {noun}")
        results = measure({n: tejun_job(tejun().parent, kind, n) for n in SIZES}, rounds)
        for n, (seconds, megabytes) in results.items():
            base = results[SIZES[0]]
            time, memory = f"{seconds / base.seconds:.1f}×", f"{megabytes / base.megabytes:.1f}×"
            rows.append([f"{n:,} {noun}", duration(seconds), time, f"{megabytes:.0f} MB", memory])
    return table(["Size", "Time", "Growth", "Peak memory", "Growth"], rows)


def _large_value(rounds):
    say("Measuring a large value")
    jobs = {f"Passed along 100 steps, {title}": tejun_job(tejun().parent, kind, 100) for title, kind in _VALUES.items()}
    rows = []
    for title, (seconds, megabytes) in measure(jobs, rounds).items():
        journal = megabytes_in(jobs[title].folder / ".tejun") / (1 + rounds)
        rows.append([title, duration(seconds), f"{megabytes:.0f} MB", f"{journal:.2f} MB"])
    return table(["Value", "Time", "Peak memory", "Journal, per run"], rows)


_VALUES = {"a number": "chain", "10 MB of text": "large"}


def _stored_runs(rounds):
    say("Measuring stored runs")
    folders = {count: _journal_of(count) for count in (1000, 100_000)}
    commands = {
        "runs": "succeeded",
        "runs --status failed": "No such runs",
        "runs --search customer": "succeeded",
        "runs --search customer-777@": "succeeded",
        "runs --search nobody": "No such runs",
        "runs --since 1h": "succeeded",
        "show last": "s4",
        "run flow.yaml": "total",
    }
    rows = []
    for words, proof in commands.items():
        jobs = {count: Job([tejun(), *words.split()], folder, proof) for count, folder in folders.items()}
        few, many = (each.seconds for each in measure(jobs, rounds).values())
        rows.append([f"`tejun {words}`", duration(few), duration(many), f"{many / few:.2f}"])
    return table(["Command", "1,000 stored runs", "100,000 stored runs", "Ratio"], rows)


def _journal_of(count):
    """A folder whose journal holds `count` copies of a real run of five steps, a minute apart. It is a power of ten."""
    job = tejun_job(tejun().parent, "chain", 5)
    run_once(job)
    with closing(sqlite3.connect(job.folder / ".tejun/journal.db")) as journal, journal:
        while (stored := journal.execute("SELECT count(*) FROM runs").fetchone()[0]) < count:
            for name, key in {"runs": "number", "attempts": "run", "steps": "run", "blobs": "run"}.items():
                changed = {key: f"{key} + ?", "id": "lower(hex(randomblob(6)))"}
                columns = ", ".join(
                    changed.get(row[1], row[1]) for row in journal.execute(f"PRAGMA table_info({name})")
                )
                copy = f"INSERT INTO {name} SELECT {columns} FROM {name} WHERE {key} <= ?"
                journal.executemany(copy, [(stored * times, stored) for times in range(1, 10)])
        journal.execute("UPDATE runs SET started = ? - (? - number) * 60", (time.time(), count))
        inputs = "'order from customer-' || number || '@example.com' || char(10) || lower(hex(randomblob(16)))"
        journal.execute(f"REPLACE INTO search (rowid, inputs, error) SELECT number, {inputs}, '' FROM runs")
    return job.folder
