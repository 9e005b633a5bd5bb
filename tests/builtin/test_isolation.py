"""A task in a process of its own keeps the promises that it keeps in ours."""

import json

import pytest

HIDES = """
def main(ctx):
    token = "made-" + "by-the-task"
    ctx.hide(token)
    ctx.log(token)
    return {"token": token}
"""


@pytest.mark.parametrize("keys", [{}, {"timeout_seconds": 120}], ids=["in process", "isolated"])
def test_what_a_task_hides_is_in_no_output_or_file(folder, tejun, keys):
    make = {"id": "make", "module": "python", "inputs": {"code": HIDES}, "outputs": {"token": "token"}, **keys}
    say = {"id": "say", "module": "log", "inputs": {"message": "got ${token}"}}
    folder.write("flow.json", json.dumps({"steps": [make, say]}))
    ran, shown = tejun("run", "flow.json"), tejun("show", "last")
    printed = ran.stdout + ran.stderr + shown.stdout + shown.stderr
    stored = b"".join(file.read_bytes() for file in (folder / ".tejun").rglob("*") if file.is_file())
    assert b"made-by-the-task" not in printed.encode() + stored
    assert "got ***" in printed
