"""Runs the n8n exports of a corpus that have expected results, and compares the items of their nodes.

python bench/corpus_n8n.py CORPUS
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tejun import TaskRunner
from tejun.importers import convert_export
from tejun.importers.project import WORKFLOW, project_files


def run_expected(folder: Path) -> dict[str, str]:
    """For each file in the corpus's n8n/expected.json: what went wrong, or nothing."""
    expected = json.loads((folder / "n8n" / "expected.json").read_text(encoding="utf-8"))
    return {name: _differences(folder / "n8n" / name, entry["cases"]) for name, entry in expected.items()}


def _differences(export: Path, cases: list[dict[str, Any]]) -> str:
    conversion = convert_export(str(export))
    steps = {node.name: node.step for node in conversion.nodes}
    with TemporaryDirectory() as directory:
        for name, text in project_files(conversion, export.name).items():
            Path(directory, name).write_text(text, encoding="utf-8")
        for case in cases:
            result = TaskRunner(str(Path(directory, WORKFLOW))).run(case["inputs"])
            if result.error:
                return f"the run failed: {result.error.message}"
            for node, items in case["expected"].items():
                found = result.outputs.get(steps[node] or "")
                # As text, because 1 == True.
                if json.dumps(found, sort_keys=True) != json.dumps(items, sort_keys=True):
                    return f"{node} gave {json.dumps(found)}, not {json.dumps(items)}"
    return ""


if __name__ == "__main__":
    verdicts = run_expected(Path(sys.argv[1]))
    for file, problem in verdicts.items():
        print(f"{file}: {problem or 'as expected'}")
    sys.exit(any(verdicts.values()))
