"""The files and secrets that a cached result depends on."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tejun import TaskRunner

TASKS = """
from pathlib import Path
from tejun import task

@task
def undeclared(options: dict) -> dict: return {}

@task(paths="where")
def declared(where: str, append: bool = False) -> dict:
    if append:
        with open(where, "a") as file:
            file.write("more")
    return {}

@task
def signs_in(ctx) -> dict: return {"length": len(ctx.secret("SERVICE_KEY"))}

@task(model_input="model", secret="api_key")
def ask(model: str, api_key: str = "", prompt: str = "") -> dict: return {}
"""


@pytest.fixture
def was_cached(folder):
    folder.write("tasks.py", TASKS)

    def run(module, **inputs):
        step = {"id": "a", "module": module, "cache": True, "inputs": inputs}
        result = TaskRunner({"tasks": ["tasks.py"], "steps": [step]}, store=True).run()
        assert result.status == "succeeded", result.error
        return result.steps[0].cached

    return run


@pytest.mark.parametrize(
    ("module", "inputs"),
    [
        ("file.read", {"path": "data/in put.txt"}),
        ("declared", {"where": "data"}),
        ("undeclared", {"options": {"files": ["data/in put.txt"]}}),
        ("template", {"file": "data/in put.txt"}),
        ("template", {"template": "{% include 'data/in put.txt' %}"}),
        ("shell", {"command": ["cat", "data/in put.txt"]}),
        ("shell", {"command": ["sh", "-c", "cat data/*.txt"]}),
        ("shell", {"script": "wc -c < 'data/in put.txt' >> sizes.txt"}),
        ("shell", {"script": 'cat "$FILE"', "env": {"FILE": "in put.txt"}, "cwd": "data"}),
        ("python", {"code": "def main(): return {'text': open('data/in put.txt').read()}"}),
    ],
)
def test_a_result_is_reused_only_for_the_same_contents(folder, was_cached, module, inputs):
    hits = []
    for text in ("one", "one", "two", "one"):
        folder.write("data/in put.txt", text)
        hits.append(was_cached(module, **inputs))
    assert hits == [False, True, False, True]


def test_a_file_that_a_command_makes_does_not_keep_it_from_the_cache(was_cached):
    assert [was_cached("shell", command=["touch", "made.txt"]) for _ in "12"] == [False, True]


def test_nothing_is_cached_when_a_declared_file_changes_meanwhile(folder, was_cached):
    folder.write("log.txt", "start")
    assert [was_cached("declared", where="log.txt", append=True) for _ in "12"] == [False, False]


@pytest.mark.parametrize(
    ("module", "inputs"),
    [
        ("signs_in", {}),
        ("undeclared", {"options": {"header": "Bearer ${secrets.SERVICE_KEY}"}}),
        ("ask", {"model": "m", "api_key": "${upper(secrets.SERVICE_KEY)}"}),
    ],
)
def test_a_result_is_reused_only_for_the_same_secrets(was_cached, monkeypatch, module, inputs):
    hits = []
    for key in ("first-tenant", "first-tenant", "second-tenant", "first-tenant"):
        monkeypatch.setenv("SERVICE_KEY", key)
        monkeypatch.setenv("UNRELATED_KEY", f"number-{len(hits)}")
        hits.append(was_cached(module, **inputs))
    assert hits == [False, True, False, True]
    assert not any(b"-tenant" in file.read_bytes().lower() for file in Path(".tejun").glob("journal.db*"))


# The keys that the first release gave these calls.
RELEASED = {
    "file": ("65ddfb56f7801507aada073703af0e93", "shell", {"command": ["cat", "in.txt"]}),
    "model": ("9f6eb015e7314f0f1e2ab95002038695", "ask", {"model": "m", "api_key": "${secrets.SERVICE_KEY}"}),
    "tenant": ("b7853688a86b4dcd4ca95cd6f558ae4f", "undeclared", {"options": {"header": "${secrets.SERVICE_KEY}"}}),
}


@pytest.mark.parametrize(
    ("case", "age", "is_reused"), [("file", -1, True), ("file", 60, False), ("model", 60, True), ("tenant", 60, True)]
)
def test_a_released_result_is_taken_over_unless_its_file_has_changed(
    folder, was_cached, monkeypatch, case, age, is_reused
):
    key, module, inputs = RELEASED[case]
    monkeypatch.setenv("SERVICE_KEY", "first-tenant")
    folder.write("in.txt", "one")
    was_cached("set")
    with closing(sqlite3.connect(".tejun/journal.db")) as journal, journal:
        journal.execute("INSERT INTO cache VALUES (?, ?, '{}', NULL)", (key, time.time() - age))
    assert was_cached(module, **inputs) is is_reused
    monkeypatch.setenv("SERVICE_KEY", "second-tenant")
    assert was_cached(module, **inputs) is (case == "file")


def test_a_released_result_is_found_from_a_new_release_folder(folder, monkeypatch):
    (folder / "journal").mkdir()
    with closing(sqlite3.connect("journal/journal.db")) as journal, journal:
        journal.executescript(Path(__file__).with_name("format-1-served").joinpath("journal.sql").read_text("utf-8"))
        journal.execute("UPDATE runs SET file = '/tejun-releases/1/' || file")
        journal.execute("INSERT INTO cache VALUES ('d0a7f630fa3bd84aed2bd95aca8f8fdd', ?, '{}')", [time.time()])
    flow = folder.write("2/cached.yaml", "steps: [{id: a, module: shell, cache: true, inputs: {script: exit 1}}]")
    monkeypatch.chdir(flow.parent)
    assert TaskRunner(flow, store=folder / "journal").run().steps[0].cached
