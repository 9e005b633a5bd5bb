"""The journal's file, and reading it."""

import sqlite3
from contextlib import closing

import pytest

from tejun import Store, StoreError, TaskRunner, UnknownRun

FLOW = {"steps": [{"id": "a", "module": "log", "inputs": {"message": "hello"}}]}


def run(flow=FLOW, inputs=None):
    return TaskRunner(flow, store=True).run(inputs)


def test_the_journal_is_private_ignored_by_git_and_not_made_by_reading(folder):
    assert Store().runs() == []
    assert not (folder / ".tejun").exists()
    run()
    assert (folder / ".tejun").stat().st_mode & 0o077 == 0
    assert (folder / ".tejun/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda content: b"not a database at all" * 100, "is corrupt"),
        (lambda content: content[:4096] + b"\xff" * (len(content) - 4096), "is corrupt"),
        (lambda content: content[:60] + (99).to_bytes(4) + content[64:], "from a newer tejun"),
        (lambda content: content[:68] + bytes(4) + content[72:], "not a tejun journal"),
    ],
    ids=["garbage", "damaged pages", "newer", "foreign"],
)
def test_a_journal_that_cannot_be_used_is_left_as_it_was(folder, tejun, spoil, words):
    folder.write("flow.yaml", "steps: [{id: a, module: set}]")
    tejun("run", "flow.yaml")
    journal = folder / ".tejun/journal.db"
    journal.write_bytes(spoiled := spoil(journal.read_bytes()))
    for use in (run, Store().runs):
        with pytest.raises(StoreError, match=words):
            use()
    assert journal.read_bytes() == spoiled


def test_runs_are_found_by_prefix_and_candidates_are_listed(folder):
    ids = [run().run_id for _ in range(17)]
    store, shared = Store(), next(each[0] for each in ids if sum(other[0] == each[0] for other in ids) > 1)
    assert [store.find("last"), store.find(ids[0][:9].upper())] == [ids[-1], ids[0]]
    with pytest.raises(UnknownRun, match=next(each for each in ids if each[0] == shared)):
        store.find(shared)
    with pytest.raises(UnknownRun, match=ids[-1]):
        store.find("nope")
    assert [each.id for each in store.runs(2, before=ids[5])] == [ids[4], ids[3]]


def test_prune_keeps_what_is_recent_or_unfinished(folder):
    waiting = run({"steps": [{"id": "ok", "module": "approval"}]}).run_id
    *_, latest = [run().run_id for _ in range(3)]
    assert [Store().prune(3600), Store().prune(0, keep=1)] == [0, 2]
    assert [each.id for each in Store().runs()] == [latest, waiting]
    assert [line.message for line in Store().logs(latest)] == ["hello"]


@pytest.mark.parametrize("value", ["x" * 100_000, [{"n": n} for n in range(10_000)]], ids=["text", "rows"])
def test_a_value_passed_along_is_stored_once(folder, value):
    steps = [{"id": f"s{n}", "module": "set", "inputs": {"v": "${default(v, initial_input.v)}"}} for n in range(20)]
    run({"steps": steps}, {"v": value})
    assert Store().result("last")["v"] == value
    with closing(sqlite3.connect(folder / ".tejun/journal.db")) as journal:
        assert 100_000 < journal.execute("SELECT sum(length(content)) FROM blobs").fetchone()[0] < 120_000


def test_a_project_can_be_moved_with_its_journal(folder, monkeypatch):
    folder.write(
        "old/flow.yaml", "steps: [{id: a, module: file.read, inputs: {path: in.txt}, outputs: {content: text}}]"
    )
    monkeypatch.chdir(folder / "old")
    assert run("flow.yaml").status == "failed"
    monkeypatch.chdir((folder / "old").rename(folder / "new"))
    folder.write("new/in.txt", "found")
    assert TaskRunner.of_run("last").resume("last")["text"] == "found"
