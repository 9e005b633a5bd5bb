"""A project that the first release ran and served goes on through today's command line and server."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.server import Server, eventually

from tejun import Store

RECORDED_AT = datetime(2030, 1, 1, 12, 0, 5, tzinfo=UTC)  # By the server's clock.


@pytest.fixture(autouse=True)
def project(folder):
    shutil.copytree(Path(__file__).with_name("format-1-served"), folder, dirs_exist_ok=True)
    (folder / ".tejun").mkdir()
    with closing(sqlite3.connect(".tejun/journal.db")) as journal:
        journal.executescript((folder / "journal.sql").read_text(encoding="utf-8"))
    folder.write("acted.txt", "")


def acted():
    return Path("acted.txt").read_text(encoding="utf-8").splitlines()


def runs_of(name):
    """Their ids, oldest first."""
    return [run.id for run in reversed(Store().runs(file=f"{name}.yaml"))]


def test_every_run_is_listed_and_shown(tejun):
    runs = json.loads(tejun("runs", "--json").stdout)
    statuses = ["failed", "succeeded", "interrupted", "waiting", "waiting", "interrupted", "succeeded"]
    assert [run["status"] for run in runs] == statuses
    for run in runs:
        assert run["run_id"] in tejun("show", run["run_id"]).stdout


def test_checking_does_not_migrate_the_journal_under_an_older_server(tejun):
    before = Path(".tejun/journal.db").read_bytes()
    checked = tejun("check", ".")
    assert "workflows" in checked.stdout + checked.stderr
    assert Path(".tejun/journal.db").read_bytes() == before


def test_an_approval_in_a_sub_workflow_is_answered(tejun):
    done = tejun("approve", runs_of("parked")[1], "--json", env={"LOGNAME": "ada"})
    assert json.loads(done.stdout)["outputs"] == {"by": "ada"}
    assert acted() == ["publish", "tidy-succeeded"]


def test_an_answer_after_the_deadline_is_too_late(tejun):
    assert "too late" in tejun("approve", runs_of("parked")[0]).stderr
    assert acted() == ["tidy-failed"]


def test_a_parked_run_is_cancelled(tejun):
    tejun("cancel", runs_of("parked")[1])
    assert acted() == ["tidy-cancelled"]


def test_a_failed_run_goes_on_with_todays_secret(folder, tejun):
    folder.write("mended.txt", "")
    assert tejun("resume", *runs_of("failed"), env={"FORMAT_KEY": "second-secret-key"}).returncode == 0
    assert acted() == ["Bearer second-secret-key"]


def test_a_loop_killed_as_it_acted_repeats_only_what_is_named(tejun):
    [run] = runs_of("killed")
    assert "UnknownOutcome" in tejun("resume", run).stderr
    assert acted() == []
    assert tejun("resume", run, "--from", "send[2]").returncode == 0
    assert acted() == ["send-c", "send-d"]


def test_the_cache_answers_for_a_built_in_and_for_a_users_task(tejun):
    assert json.loads(tejun("run", "cached.yaml", "--json").stdout)["outputs"] == {"said": "built_in", "name": "own"}
    assert acted() == []


def test_a_server_goes_on_where_the_last_one_died(folder):
    [deploy], [overdue, parked] = runs_of("deploy"), runs_of("parked")
    with Server(folder, clock=RECORDED_AT) as server:
        server.until(deploy)
        eventually(lambda: server.run(overdue)["status"] == "failed")
        assert server.post(f"/api/runs/{parked}/approve", {}).status == 200
        server.until(parked)
    assert sorted(acted()) == ["publish", "ship", "tidy-failed", "tidy-succeeded"]


def test_a_server_ignores_what_it_has_seen_and_starts_the_waiting_batches(folder):
    with Server(folder, clock=RECORDED_AT - timedelta(minutes=5)) as server:
        assert server.hook("deploy", {"id": "d-1"}) == []
        assert len(server.hook("deploy", {"id": "d-2"})) == 1
        server.hook("chat", {"id": 2, "user": "bob", "text": "redelivered"})
        server.hook("chat", {"id": 4, "user": "bob", "text": "there"})
        server.set_clock(RECORDED_AT + timedelta(minutes=21))
        eventually(lambda: {"おはよう+again", "hi+there"} <= set(acted()))
    assert len(runs_of("noon")) == 1
