"""Imports and checks every export in a corpus, and runs those that have expected results.

Usage: python bench/corpus.py FOLDER [FORMAT...]. The folder holds dify/ and n8n/, each with exports and an
expected.json. Only the files listed there are run, against stand-ins on loopback.
"""

import json
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tejun import check_workflow


def import_and_check(export):
    """The export's nodes, and what is wrong with the result."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "tejun", "import", str(export), "-o", scratch, "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            return [], [done.stderr.strip()]
        findings = check_workflow(Path(scratch, "workflow.yaml"))
        return json.loads(done.stdout)["nodes"], [str(each) for each in findings if each.severity == "error"]


def measure(folder, format):
    """Print the figures for one format, and return the number of faults."""
    exports = sorted(path for path in (folder / format).iterdir() if path.name != "expected.json")
    results = {path.name: import_and_check(path) for path in exports}
    runs = import_module(f"corpus_{format}").run_expected(folder)
    faults = [(name, error) for name, (_, errors) in results.items() for error in errors]
    faults += [(name, fault) for name, fault in runs.items() if fault]
    for name, fault in faults:
        print(f"{format}/{name}: {fault}\n")
    whole = {name: bool(nodes) and all(node["supported"] for node in nodes) for name, (nodes, _) in results.items()}
    shares = {
        "import and pass check": [not errors for _, errors in results.values()],
        "need no placeholder": list(whole.values()),
        "  of those named real-*": [each for name, each in whole.items() if name.startswith("real-")],
        "nodes converted": [node["supported"] for nodes, _ in results.values() for node in nodes],
        "give the expected results": [not fault for fault in runs.values()],
    }
    for label, outcomes in shares.items():
        print(f"{format:6}{label:28}{sum(outcomes):4} of {len(outcomes):<4} {sum(outcomes) / (len(outcomes) or 1):.0%}")
    return len(faults)


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    sys.exit(sum(measure(Path(sys.argv[1]), format) for format in sys.argv[2:] or ("dify", "n8n")) > 0)
