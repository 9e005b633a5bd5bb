"""A journal of each released format opens whole, and its unfinished runs go on."""

import datetime
import decimal
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tejun import Store, TaskRunner

FOUND = [b"\x00\xff", datetime.date(2026, 1, 2), decimal.Decimal("1.10"), {1: ("a",)}, "長" * 600]


@pytest.fixture(params=["format-1"])
def runs(request, folder, monkeypatch):
    shutil.copytree(Path(__file__).parent / request.param, folder, dirs_exist_ok=True)
    (folder / ".tejun").mkdir()
    with closing(sqlite3.connect(".tejun/journal.db")) as journal:
        journal.executescript((folder / "journal.sql").read_text(encoding="utf-8"))
    monkeypatch.setenv("FORMAT_KEY", "second-key")
    folder.write("mended", "")
    return {run.status: run.id for run in Store().runs()}


def test_a_finished_run_reads_back(runs):
    store, run = Store(), runs["succeeded"]
    result = store.result(run)
    assert result.outputs == {"found": ["Bearer ***", *FOUND], "doubled": [2, 4]}
    assert [(step.id, step.attempts) for step in result.steps][:3] == [("gather", 1), ("each", 4), ("review", 0)]
    assert result.usage.input_tokens == 40
    assert [each.status for each in store.attempts(run, "each[1]")] == ["failed", "succeeded"]
    assert [line.message for line in store.logs(run)] == ["succeeded"]
    assert store.result(runs["failed"]).error.message == "not mended"


@pytest.mark.parametrize("status", ["failed", "interrupted", "waiting"])
def test_an_unfinished_run_goes_on_without_repeating_anything(runs, status):
    events = []
    runner = TaskRunner.of_run(runs[status], pinned=True, on_event=events.append)
    result = (runner.approve if status == "waiting" else runner.resume)(runs[status])
    assert result.outputs == {"found": ["Bearer second-key", *FOUND], "doubled": [2, 4]}
    assert [event.step for event in events if event.kind == "attempt_started"] == ["last", "tidy"]


def test_the_cache_still_answers(runs):
    assert TaskRunner("flow.yaml", store=True).run({"ending": "succeed"}).steps[0].cached
