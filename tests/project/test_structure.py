"""The shape of the package: what imports what, what is public, and what a plain run pays for."""

import ast
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import yaml

import tejun
from tejun.cli import startup

SOURCE = Path(tejun.__file__).parent
LAYERS = [
    {"language"},
    {"engine", "tasks"},
    {"check", "diagram"},
    {"console", "tracing"},
    {"runtimes"},
    {"runner", "pytest_plugin"},
]
OPEN_TO_CLIENTS = {"", "language", "check", "diagram", "console"}


def imports():
    """The part of the package that imports, the part imported ("" for the public names), and where."""
    for file in SOURCE.rglob("*.py"):
        *folders, name = file.relative_to(SOURCE).with_suffix("").parts
        part = folders[0] if folders else name
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and part != "__init__":
                module = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), ".".join(["tejun", *folders])
                )
                package, imported, *_ = [*module.split("."), ""]
                if package == "tejun" and imported != part:
                    yield part, imported, f"{file.relative_to(SOURCE)}:{node.lineno}"


def test_imports_point_one_way_and_clients_use_only_public_names():
    rank = {part: number for number, layer in enumerate(LAYERS) for part in layer}

    def is_allowed(part, imported):
        if part in rank:
            return rank.get(imported, len(LAYERS)) < rank[part]
        return imported in OPEN_TO_CLIENTS or imported not in rank

    assert [place for part, imported, place in imports() if not is_allowed(part, imported)] == []


def test_the_public_names():
    """A released name stays for ever. Add to this list, and never take from it."""
    assert dir(tejun) == sorted(["__version__", *PUBLIC.split()])
    assert all(hasattr(tejun, name) for name in dir(tejun))


PUBLIC = """
Answer AttemptInfo BudgetExceeded Catalog Context Diagnostic Event Failure Field LogLine PermanentError
RetryableError Run RunError RunInfo RunResult RunStateError ServiceRegistry StepResult Store StoreError Task
TaskRunner TemporalRun TemporalRunner TemporalStore TemporalWorker Tool UnknownRun Workflow WorkflowError
WorkflowVisualizer check_workflow import_extra load_workflow parse_data read_secret record_test run_tests
service_registry task to_json to_text workflow_schema
Coverage Report Tracing Verdict
"""


def test_the_command_gives_pyyaml_a_pattern_that_matches_the_same_characters():
    every = "".join(map(chr, range(sys.maxunicode + 1)))
    assert yaml.reader.Reader.NON_PRINTABLE.pattern == startup.ALLOWED_LISTED
    assert re.findall(startup.ALLOWED_LISTED, every) == re.findall(startup.REFUSED_LISTED, every)


PLAIN_RUN = """
import argparse, ast, json, sqlite3, sys, threading, typing, yaml
paid_for = set(sys.modules)
import tejun.cli
sys.argv = ["tejun", "run", "flow.yaml", "--json"]
assert tejun.cli.main() == 0
open("modules.txt", "w").write(" ".join(set(sys.modules) - paid_for))
"""


def test_what_a_plain_run_imports(folder):
    folder.write("tasks.py", "from tejun import task\n@task\ndef add(n: int) -> dict: return {'n': n + 1}")
    folder.write("flow.yaml", "tasks: [tasks.py]\nsteps: [{id: a, module: add, inputs: {n: 1}}, {id: b, module: set}]")
    subprocess.run([sys.executable, "-c", PLAIN_RUN], check=True, capture_output=True)
    modules = (folder / "modules.txt").read_text().split()
    others = {name.partition(".")[0] for name in modules if not name.startswith(("tejun", "_"))}
    assert others <= {
        "annotationlib",
        "contextlib",
        "contextvars",
        "errno",
        "gc",
        "heapq",
        "importlib",
        "locale",
        "queue",
        "signal",
        "weakref",
        "zlib",
    }
    ours = {
        ".".join(name.split(".")[1:3]) if ".runtimes." in name or ".builtin." in name else name.split(".")[1]
        for name in modules
        if name.startswith("tejun.")
    }
    assert ours == {
        *("builtin", "builtin.basic", "check", "cli", "console", "engine", "language", "runner", "runtimes", "tasks"),
        *("runtimes.calling", "runtimes.codec", "runtimes.journal", "runtimes.listening", "runtimes.local"),
    }
