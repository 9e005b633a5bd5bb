"""A run keeps the rules that it began with. The Temporal tests replay a history that needs the same."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tejun import Store, TaskRunner


@pytest.fixture
def parked(folder):
    """A run that the first release left waiting for approval."""
    shutil.copytree(Path(__file__).with_name("language-1"), folder, dirs_exist_ok=True)
    (folder / ".tejun").mkdir()
    with closing(sqlite3.connect(".tejun/journal.db")) as journal:
        journal.executescript((folder / "journal.sql").read_text(encoding="utf-8"))
    [run] = Store().runs()
    return run.id


def test_a_run_of_the_first_release_ends_as_it_was_approved(parked):
    events = []
    result = TaskRunner.of_run(parked, on_event=events.append).approve(parked)
    assert result.outputs == {"all": ["9", "99", "1970-08-23", "py3.2", "succeeded"]}
    assert [event.step for event in events if event.kind == "attempt_started"] == []


def test_a_new_run_of_the_same_file_follows_todays_rules(parked):
    runner = TaskRunner("flow.yaml", store=True)
    assert runner.approve(runner.run().run_id).outputs == {"all": [120, 18, "2025-07-03", "py3.20", "skipped"]}
