"""Runs the Dify exports that a corpus has expected results for. `bench/corpus.py` calls it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.standins.openai import OpenAI


def run_expected(folder):
    """For each file in `folder`/dify/expected.json, "" or what went wrong. The model is a stand-in on loopback."""
    expected = json.loads((folder / "dify" / "expected.json").read_text("utf-8"))
    return {name: first_fault(folder / "dify" / name, entry["cases"]) for name, entry in expected.items()}


def first_fault(export, cases):
    with tempfile.TemporaryDirectory() as scratch, OpenAI() as model:

        def tejun(*arguments):
            command = [sys.executable, "-m", "tejun", *arguments]
            return subprocess.run(command, cwd=scratch, env=os.environ | model.env, capture_output=True, text=True)

        if (imported := tejun("import", str(export.resolve()))).returncode:
            return imported.stderr.strip()
        for case in cases:
            model.answers = [case.get("llm_reply", "")]
            inputs = case["inputs"] | ({"query": case["query"]} if "query" in case else {})
            options = [word for name, value in inputs.items() for word in ("-i", f"{name}={value}")]
            result = json.loads(tejun("run", "workflow.yaml", "--json", *options).stdout)
            if result["status"] != "succeeded" or not agrees(result["outputs"], case):
                return f"{inputs} gave {result['error'] or result['outputs']}, not {case['expected']}"
    return ""


def agrees(outputs, case):
    """Besides those expected, a chat gives what it keeps between turns, and an end that was not reached gives nulls."""
    expected, reply = case["expected"], case.get("llm_reply", "")
    if "note" in case and outputs.get("answer") == expected["answer"].removeprefix(reply) + reply:
        return True  # The corpus notes that two parallel answers may come in either order.
    others = [value for name, value in outputs.items() if name not in expected and "answer" not in expected]
    return expected.items() <= outputs.items() and all(value is None for value in others)
