"""Redeliveries, a journal that has gone, clocks that jump, and what each trigger last did."""

import hmac
import json
import shutil
import sqlite3
from base64 import b64encode
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from support.server import SECRET, eventually, signed_as_github

NOON = datetime(2030, 1, 1, 12, 0, 0, 100_000, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


@pytest.fixture
def flow(folder):
    def write(name="flow", steps=({"id": "nothing", "module": "set"},), **trigger):
        if "cron" not in trigger:
            trigger = {"webhook": "in", "verify": "token", "secret": "${secrets.HOOK_SECRET}"} | trigger
        folder.write(f"{name}.json", json.dumps({"tasks": ["gate.py"], "triggers": [trigger], "steps": steps}))

    return write


def firings(server, name="flow"):
    return server.workflows()[name]["triggers"][0]["firings"]


def outcomes(server, name="flow"):
    return [each["outcome"] for each in firings(server, name)]


def from_github(server, delivery, value):
    body = json.dumps(value).encode()
    headers = signed_as_github(body) | ({"X-GitHub-Delivery": delivery} if delivery else {})
    return len(server.post("/hooks/in", body, headers=headers, token=None).json["runs"])


def from_line(server, *ids):
    body = json.dumps({"events": [{"webhookEventId": each} for each in ids]}).encode()
    signature = b64encode(hmac.digest(SECRET.encode(), body, "sha256")).decode()
    return len(server.post("/hooks/in", body, headers={"X-Line-Signature": signature}, token=None).json["runs"])


@pytest.mark.parametrize(
    ("keys", "runs"),
    [({}, [2, 0, 2, 2, 2]), ({"each": "${request.json}"}, [4, 0, 4, 4, 4]), ({"dedupe": False}, [2, 2, 2, 2, 2])],
)
def test_a_redelivery_from_github_runs_no_workflow_again(flow, serve, keys, runs):
    flow("one", verify="github", **keys)
    flow("two", verify="github", **keys)
    server = serve()
    assert [from_github(server, delivery, [1, 1]) for delivery in ("a", "a", "b", None, None)] == runs


@pytest.mark.parametrize(("keys", "runs"), [({}, [1, 0, 1]), ({"each": "${request.json.events}"}, [2, 0, 1])])
def test_a_redelivery_from_line_is_known_by_its_events(flow, serve, keys, runs):
    flow(verify="line", **keys)
    server = serve()
    assert [from_line(server, *ids) for ids in ("ab", "b", "ac")] == runs


def test_a_redelivery_joins_no_batch_and_dedupe_can_be_deleted(flow, serve):
    keys = {"verify": "line", "each": "${request.json.events}", "batch": {"quiet_seconds": 3600}}
    flow(dedupe="${event.webhookEventId}", **keys)
    from_line(server := serve(), "a", "b")
    server.kill()
    flow(**keys)
    from_line(server := serve(), "b", "c")
    assert server.workflows()["flow"]["triggers"][0]["batched"] == 3


def replace(journal):
    journal.rename(journal.with_name("old"))
    shutil.copytree(journal.with_name("old"), journal)


def migrate(journal):
    with closing(sqlite3.connect(journal / "journal.db")) as connection:
        connection.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize("harm", [shutil.rmtree, replace, migrate, lambda at: (at / "journal.db-wal").unlink()])
def test_nothing_is_accepted_into_a_journal_that_a_restart_would_not_open(folder, flow, serve, harm):
    flow(steps=[{"id": "ask", "module": "approval"}])
    server = serve()
    server.until(run_id := server.hook("in", {})[0], "waiting")
    harm(folder / ".tejun")
    for _ in range(12):  # Each of the server's threads has its own connection.
        reply = server.post("/hooks/in", {}, token=SECRET)
        assert reply.status == 503
        assert "restart" in reply.json["error"] or "upgrade tejun" in reply.json["error"]  # On a new connection.
    assert server.post("/api/workflows/flow/runs").status == 503
    assert server.post(f"/api/runs/{run_id}/approve").status in (404, 503)
    assert server.get("/healthz").status == 503


def test_a_webhook_shows_its_last_firings_and_refusals(flow, serve):
    flow(inputs={"n": "${event.n}"})
    server = serve()
    run_ids = [server.hook("in", {"n": n})[0] for n in range(7)]
    assert [server.post("/hooks/in", {}, token="wrong").status for _ in range(9)] == [401] * 9
    assert server.post("/hooks/in", {}, token=SECRET).status == 400
    server.kill()
    unfit, unsigned, *started = firings(server := serve())
    assert unfit["detail"].startswith("400: the request does not fit")
    assert (unsigned["outcome"], unsigned["times"]) == ("refused", 9)
    assert [each["run_id"] for each in started] == run_ids[:1:-1]
    assert all("does not fit" in server.get(page).text for page in ("/", "/workflows/flow"))


def test_a_schedule_whose_inputs_fail_says_so_and_is_not_also_missed(flow, serve):
    flow(cron="0 12 * * *", inputs={"n": "${env.NOT_SET_ANYWHERE}"})
    flow("witness", cron="5 12 * * *")
    server = serve(clock=NOON - 10 * MINUTE)
    server.set_clock(NOON)
    assert "NOT_SET_ANYWHERE" in eventually(lambda: firings(server))[0]["detail"]
    server.set_clock(NOON + 5 * MINUTE)
    eventually(lambda: firings(server, "witness"))
    assert set(outcomes(server)) == {"failed"}
    assert "NOT_SET_ANYWHERE" in server.get("/").text


def test_times_missed_while_down_or_as_the_clock_jumps_are_logged_and_shown(flow, serve):
    flow(cron="0 * * * *")
    serve(clock=NOON - 10 * MINUTE).kill()
    server = serve(clock=NOON + 130 * MINUTE)
    missed = "3 times from 2030-01-01 12:00 UTC, while no server ran it"
    assert [each["detail"] for each in firings(server)] == [missed]
    assert missed in server.log
    assert missed in server.get("/").text
    server.set_clock(NOON + 240 * MINUTE)
    eventually(lambda: outcomes(server) == ["started", "missed", "missed"])
    assert firings(server)[1]["detail"].startswith("2030-01-01 15:00 UTC, while")


def test_after_the_clock_is_set_back_an_interval_goes_on_and_a_fixed_time_comes_once(folder, flow, serve):
    flow("fixed", cron="0,30 12 * * *", overlap="allow")
    flow("interval", cron="*/30 * * * *", overlap="allow")
    server = serve(clock=NOON - 10 * MINUTE)
    for count, minutes in enumerate([0, 30, 0, 30], 1):
        if count == 3:
            server.kill()
            server = serve(clock=NOON - 10 * MINUTE)
        server.set_clock(NOON + minutes * MINUTE)
        eventually(lambda count=count, server=server: len(server.runs("workflow=interval")) == count)
    assert outcomes(server, "fixed") == ["skipped", "started", "started"]


def test_a_batch_does_not_wait_for_a_clock_that_was_set_back(flow, serve):
    flow(batch={"quiet_seconds": 3})
    server = serve(clock=NOON)
    server.hook("in", {})
    server.set_clock(NOON - 600 * MINUTE)
    assert len(eventually(server.runs)) == 1


def test_two_servers_fire_a_time_once_and_skip_for_each_other(flow, serve):
    flow(cron="*/30 * * * *", steps=[{"id": "hold", "module": "gate"}])
    servers = [serve(clock=NOON - 10 * MINUTE) for _ in range(2)]
    servers[0].set_clock(NOON)
    eventually(lambda: servers[0].entered)
    for times in (1, 2, 3):
        servers[0].set_clock(NOON + times * 30 * MINUTE)
        eventually(lambda times=times: (last := firings(servers[0])[0])["detail"] and last["times"] == times)
    assert (outcomes(servers[1]), servers[0].entered) == (["skipped", "started"], ["gate"])
