"""Loops, waits, approvals, budgets and cancellation, from Python."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support.temporal import replay, wait_until

from tejun import RunStateError, ServiceRegistry, TemporalRunner, TemporalStore, TemporalWorker, Tracing, UnknownRun


def activities_in(history):
    scheduled = (event.activity_task_scheduled_event_attributes for event in history.events)
    return [each.activity_type.name for each in scheduled if each.activity_type.name]


def test_a_long_loop_runs_in_slices_that_keep_every_history_short(server, address):
    inputs = {"ok": "${item % 50 != 49}", "value": "${item + offset}"}
    loop = {"id": "each", "foreach": "${range(120)}", "max_concurrency": 40, "max_item_failures": 2}
    document = {
        "variables": {"offset": 1000},
        "steps": [loop | {"module": "check", "inputs": inputs, "outputs": {"value": "values"}}],
        "outputs": {"errors": "${steps.each.errors}"},
    }
    events = []
    result = TemporalRunner(document, address, slice_size=40, on_event=events.append).run()
    assert result["values"] == [None if n % 50 == 49 else n + 1000 for n in range(120)]
    assert [error["index"] for error in result.outputs["errors"]] == [49, 99]
    assert [event.data["done"] for event in events if event.kind == "progress"] == list(range(121))
    assert [len(activities_in(history)) for history in server.histories(result.run_id)] == [0, 40, 40, 40]
    assert len(TemporalStore(address).attempts(result.run_id)) == 120


def test_attempts_are_activities_named_after_their_steps_and_waits_are_timers(server, address):
    steps = [
        {"id": "fetch", "module": "flaky", "inputs": {"failures": 1}, "retries": 1, "retry_delay_seconds": 0.01},
        {"id": "rest", "module": "sleep", "inputs": {"seconds": 0.01}},
    ]
    (history,) = server.histories(TemporalRunner({"steps": steps}, address).run().raise_for_status().run_id)
    assert activities_in(history) == ["fetch", "fetch"]
    assert sum(event.HasField("timer_fired_event_attributes") for event in history.events) == 2


def test_approvals_inside_slices_are_answered_by_name(address):
    loop = {"id": "each", "foreach": [1, 2, 3], "max_concurrency": 2, "max_item_failures": 1, "module": "approval"}
    runner = TemporalRunner({"steps": [loop | {"outputs": {"by": "by"}}]}, address, slice_size=2)
    parked = runner.run()
    assert sorted(question.path for question in parked.waiting) == ["each[0]", "each[1]"]
    with pytest.raises(RunStateError, match="waits for several approvals"):
        runner.approve(parked.run_id)
    assert runner.approve(parked.run_id, step="each[1]", by="ada").status == "waiting"
    assert runner.approve(parked.run_id, reject=True).status == "waiting"
    assert runner.approve(parked.run_id, by="bo").raise_for_status()["by"] == [None, "ada", "bo"]


def test_an_approval_times_out_with_nobody_watching(address):
    run = TemporalRunner({"steps": [{"id": "review", "module": "approval", "timeout_seconds": 1}]}, address).start()
    store = TemporalStore(address)
    wait_until(lambda: store.info(run.id).status == "failed")
    assert store.result(run.id).error.message == "nobody answered within 1 s"


def test_cancelling_arun_reaches_into_a_slice(server, address):
    document = {
        "steps": [{"id": "each", "foreach": [1, 2], "module": "nap", "inputs": {"seconds": 200}}],
        "finally": [{"id": "tidy", "module": "set", "inputs": {"saw": "${run.status}"}}],
    }
    events = []

    async def start_and_cancel():
        running = asyncio.create_task(TemporalRunner(document, address, slice_size=1, on_event=events.append).arun())
        await asyncio.to_thread(wait_until, lambda: any(event.kind == "attempt_started" for event in events))
        running.cancel()
        await running

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(start_and_cancel())
    result = events[-1].data["result"]
    assert (result.status, result["saw"], result.steps[0].attempts) == ("cancelled", "cancelled", 1)
    replay(server.histories(result.run_id))


def test_a_budget_holds_across_slices_and_a_cache_across_runs(server):
    def spend(ctx):
        ctx.check_budget("model")
        ctx.record_usage("model", 40, 20)

    calls, registry = [], ServiceRegistry()
    registry.register_module("spend", spend)
    registry.register_module("note", lambda: calls.append("called"))
    steps = [{"id": "once", "module": "note", "cache": True}, {"id": "each", "foreach": [1, 2, 3], "module": "spend"}]
    runner = TemporalRunner({"budget": {"max_tokens": 100}, "steps": steps}, server.address, slice_size=1)
    for _ in range(2):
        with TemporalWorker(server.address, registry=registry):
            result = runner.run()
        assert "the budget is spent: 120 tokens" in result.error.message
        assert result.usage[:2] == (80, 40)
    assert calls == ["called"]


def test_two_projects_on_one_worker_do_not_share_a_cached_file(folder, address, monkeypatch):
    step = {"id": "read", "module": "file.read", "inputs": {"path": "name.txt"}, "cache": True}
    for name in ("one", "two"):
        folder.write(f"{name}/name.txt", name)
        monkeypatch.chdir(folder / name)
        assert TemporalRunner({"steps": [step | {"outputs": {"content": "text"}}]}, address).run()["text"] == name


def test_spans_lie_inside_their_run_and_count_each_token_once(server):
    registry, provider, exporter = ServiceRegistry(), TracerProvider(), InMemorySpanExporter()
    registry.register_module("spend", lambda ctx: ctx.record_usage("model", 40, 20))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    steps = [{"id": "a", "module": "spend"}, {"id": "review", "module": "approval"}, {"id": "b", "module": "spend"}]
    with TemporalWorker(server.address, registry=registry):
        runner = TemporalRunner({"steps": steps}, server.address, on_event=Tracing(provider))
        runner.approve(runner.run().run_id).raise_for_status()
    spans = exporter.get_finished_spans()
    spent = [
        (span.name, span.attributes["tejun.step.id"])
        for span in spans
        if "gen_ai.usage.input_tokens" in span.attributes
    ]
    assert spent == [("attempt spend", "a"), ("attempt spend", "b")]
    starts = {span.context.span_id: span.start_time for span in spans}
    assert all(span.start_time >= starts[span.parent.span_id] for span in spans if span.parent)


@pytest.mark.parametrize("name", ["last", "0123456789ab", "it's"])
def test_an_unknown_run(server, name):
    with pytest.raises(UnknownRun, match="no run"):
        TemporalStore(server.address).find(name)


def test_a_loop_that_calls_nothing_pauses_so_as_not_to_be_taken_for_a_deadlock(server, address):
    skipped = [{"id": f"s{n}", "if": False, "module": "set"} for n in range(2)]
    document = {"steps": [{"id": "each", "foreach": "${range(1000)}", "steps": [{"id": "all", "steps": skipped}]}]}
    histories = server.histories(TemporalRunner(document, address, slice_size=2000).run().raise_for_status().run_id)
    replay(histories)
    assert sum(event.HasField("timer_fired_event_attributes") for each in histories for event in each.events) == 1
