"""An older journal is brought up to date once, and wholly or not at all."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tejun import Store, StoreError, TaskRunner
from tejun.storage.migrations import MIGRATIONS

# The command of a later release, whose second new migration stops halfway until its input ends.
LATER_RELEASE = """
import sys
import tejun.cli
from tejun.storage.migrations import MIGRATIONS

def fill(connection):
    connection.execute("PRAGMA cache_size = 1")  # So that the unfinished work reaches the disk.
    connection.execute("INSERT INTO labels (run, padding) SELECT id, zeroblob(100000) FROM runs")
    print("halfway", flush=True)
    sys.stdin.read()

MIGRATIONS += ["CREATE TABLE labels (run, padding, label DEFAULT 'a;b'); ALTER TABLE runs ADD owner; -- New.", fill]
print("opening", flush=True)
sys.exit(tejun.cli.main())
"""


@pytest.fixture
def run_id(folder):
    return TaskRunner({"steps": [{"id": "a", "module": "set"}]}, store=True).run().run_id


def later_release():
    command = [sys.executable, "-c", LATER_RELEASE, "runs"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "opening\n"
    return process


def query(sql):
    with closing(sqlite3.connect(".tejun/journal.db")) as journal:
        return journal.execute(sql).fetchall()


def contents():
    with closing(sqlite3.connect(".tejun/journal.db")) as journal:
        return query("PRAGMA user_version"), list(journal.iterdump())


def test_a_kill_in_mid_migration_changes_nothing_and_the_next_start_finishes_it(run_id):
    before = contents()
    with later_release() as process:
        assert process.stdout.readline() == "halfway\n"
        process.kill()
    assert contents() == before
    assert Store().info(run_id).status == "succeeded"
    with later_release() as process:
        assert run_id in process.communicate()[0]
    assert query("SELECT run, label FROM labels") == [(run_id, "a;b")]
    assert query("PRAGMA user_version") == [(len(MIGRATIONS) + 2,)]
    with pytest.raises(StoreError, match="from a newer tejun"):
        Store().runs()


def test_processes_that_open_it_at_once_migrate_it_once(run_id):
    with later_release() as first:
        assert first.stdout.readline() == "halfway\n"
        with later_release() as second, later_release() as third:
            printed = [process.communicate()[0] for process in (first, second, third)]
    assert all(run_id in each and "halfway" not in each for each in printed)
    assert query("SELECT run FROM labels") == [(run_id,)]


@pytest.mark.parametrize("broken", ["DROP TABLE missing", "INSERT INTO cache VALUES ('unfinished"])
def test_a_migration_that_fails_undoes_those_before_it(run_id, broken):
    before = contents()
    MIGRATIONS.extend(["DELETE FROM runs", broken])
    try:
        with pytest.raises(StoreError):
            Store().runs()
    finally:
        del MIGRATIONS[-2:]
    assert contents() == before
