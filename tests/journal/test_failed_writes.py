"""A write that fails while tasks are under way abandons none of them, and makes none act twice."""

import sqlite3
import threading
from contextlib import closing, suppress

from tejun import ServiceRegistry, Store, TaskRunner, task


def on_journal(sql):
    with closing(sqlite3.connect(".tejun/journal.db", isolation_level=None)) as journal:
        journal.execute(sql)


def refuse(change):
    on_journal(f"CREATE TRIGGER refuse BEFORE {change} BEGIN SELECT raise(ABORT, 'disk is full'); END")


def test_a_task_under_way_gets_to_end_and_its_result_is_kept(folder, monkeypatch):
    registry, slow_began, was_refused = ServiceRegistry(), threading.Event(), threading.Event()
    store = Store()

    @task(registry=registry, idempotent=False)
    def quick():
        assert slow_began.wait(30)
        refuse("UPDATE ON attempts")

    @task(registry=registry, idempotent=False)
    def slow():
        slow_began.set()
        assert was_refused.wait(30)
        on_journal("DROP TRIGGER refuse")

    explain = store.database._explained
    monkeypatch.setattr(store.database, "_explained", lambda error: was_refused.set() or explain(error))
    flow = {"steps": [{"id": "both", "parallel": [{"id": name, "module": name} for name in ("quick", "slow")]}]}
    assert TaskRunner(flow, registry, store=store).run().status == "succeeded"
    assert [each.status for each in store.attempts("last")] == ["succeeded", "succeeded"]


def test_a_tool_whose_result_cannot_be_recorded_is_not_called_again(folder):
    registry, sent = ServiceRegistry(), []

    @task(registry=registry, idempotent=False)
    def send():
        sent.append("sent")
        refuse("UPDATE ON tool_calls")

    @task(registry=registry, idempotent=True)
    def agent(ctx):
        tool = ctx.tool("send")
        for _ in range(2):
            with suppress(Exception):
                return tool.call({})
        return None

    result = TaskRunner({"steps": [{"id": "agent", "module": "agent"}]}, registry, store=True).run()
    assert (sent, result.needs_person) == (["sent"], True)
