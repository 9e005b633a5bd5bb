import sys
from pathlib import Path

import pytest
from support.one_step import failure_of, outputs_of

from tejun import TaskRunner


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def main(n): return {'twice': n * 2}", {"twice": 4}),
        ("def main(n): return [n]", {"result": [2]}),
        ("def main(n): pass", {}),
        ("async def main(n): return n", {"result": 2}),
        ("def main(n, ctx): return ctx.step_id", {"result": "only"}),
        ("def main(n): return f'${n}'", {"result": "$2"}),
        (
            "from __future__ import annotations\nimport dataclasses\n"
            "@dataclasses.dataclass\nclass Out:\n  n: int\n"
            "def main(n): return Out(n)",
            {"n": 2},
        ),
    ],
)
def test_code_gives_outputs_as_a_task_does(code, expected):
    assert outputs_of("python", code=code, args={"n": 2}) == expected


def test_an_installed_function():
    assert outputs_of("python", function="urllib.parse:quote", args={"string": "a b"}) == {"result": "a%20b"}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"code": "x = 1\ndef main(:"}, "line 2 of the code"),
        ({"code": "def main(): return ${n}"}, "pass values through `args`"),
        ({"code": "x = 1"}, "named `main`"),
        ({"code": "def main(name): pass", "args": {"nmae": 1}}, "'name' (it holds nmae)"),
        ({"function": "json.loads"}, "package.module:name"),
        ({"function": "json:lods"}, 'no function named "lods"'),
        ({"function": "no_such_module:f"}, 'cannot import "no_such_module"'),
    ],
)
def test_mistakes_are_explained_and_never_retried(inputs, message):
    failure = failure_of("python", **inputs)
    assert failure.type == "PermanentError"
    assert message in failure.message


def test_an_exception_keeps_its_name():
    assert failure_of("python", code="def main(): return len(1)").type == "TypeError"


def test_a_timeout_stops_a_busy_loop():
    assert "Timeout" in failure_of("python", {"timeout_seconds": 0.5}, code="def main():\n while 1: pass").type


def test_a_module_beside_the_workflow_is_found_and_never_mistaken_for_another(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    results = []
    for folder in map(Path, ("first", "second")):
        folder.mkdir()
        (folder / "nearby.py").write_text(f"def name(): return '{folder}'")
        (folder / "flow.yaml").write_text(
            "steps: [{id: a, module: python, inputs: {function: 'nearby:name'}, outputs: {result: n}}]"
        )
        results.append(TaskRunner(folder / "flow.yaml").run())
    assert results[0]["n"] == "first"
    assert '"nearby" is taken by' in results[1]["last_error_message"]


def test_a_file_name_in_place_of_a_module_is_explained():
    assert "must look like module:name" in failure_of("python", function="helpers.py:tidy").message


def test_a_main_that_expects_one_map_is_explained():
    assert "a parameter of its own" in failure_of("python", code="def main(args): pass", args={"a": 1}).message
