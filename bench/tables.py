"""Reading a CSV file of 1,000,000 cells and summing a column, against the same in a script on Python's csv module."""

import json

from measuring import Job, duration, measure, new_folder, say, table, tejun

CELLS = 1_000_000
SCRIPT = "import csv; print(sum(int(row['c1']) for row in list(csv.DictReader(open('a.csv')))))"
FLOW = {
    "steps": [{"id": "read", "module": "file.read", "inputs": {"path": "a.csv"}, "outputs": {"content": "rows"}}],
    "outputs": {"sum": "${sum([int(row.c1) for row in rows])}"},
}


def sample(columns):
    """The files of a job, and the sum that it must print."""
    count = CELLS // columns
    header = ",".join(f"c{n}" for n in range(columns))
    rows = (",".join([f"item {row}", *(str(row * n % 1000) for n in range(1, columns))]) for row in range(count))
    files = {"a.csv": "\n".join([header, *rows, ""]), "flow.json": json.dumps(FLOW)}
    return files, str(sum(row % 1000 for row in range(count)))


def report(options):
    command, rows = tejun(), []
    say("Measuring tables")
    for columns in (4, 10, 100):
        files, total = sample(columns)
        folder = new_folder(files)
        commands = {"ours": [command, "run", "flow.json"], "script": [command.with_name("python"), "-c", SCRIPT]}
        jobs = {whose: Job(each, folder, total) for whose, each in commands.items()}
        ours, script = measure(jobs, options.long_rounds).values()
        cells = [f"{duration(each.seconds)}, {each.megabytes:.0f} MB" for each in (ours, script)]
        rows.append([f"{columns} columns", *cells, f"{ours.seconds / script.seconds:.2f}"])
    return [table(["1,000,000 cells", "tejun", "A script", "Ratio of times"], rows)]
