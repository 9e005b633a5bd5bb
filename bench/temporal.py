"""tejun on Temporal against hand-written Temporal workflows, on the same dev server in the same run.

python bench/temporal.py            a 100-step chain and a 1,000-element fan-out, as ratios
python bench/temporal.py --long     a foreach of 20,000 elements, and the size of its histories

It starts a dev server, so `temporal` must be on the PATH. Client and worker share this process.
"""

import argparse
import asyncio
import resource
import statistics
import sys
import time
import uuid
from datetime import timedelta
from pathlib import Path

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tejun import ServiceRegistry, TemporalRunner, TemporalWorker

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.temporal import DevServer

CHAIN, FAN_OUT, LONG, SLOTS = 100, 1000, 20_000, 100
TIMEOUT = timedelta(minutes=5)


@activity.defn
async def add_one(x: int) -> dict:
    return {"x": x + 1}


@activity.defn
async def pause(x: int) -> dict:
    await asyncio.sleep(0.05)
    return {"x": x}


@workflow.defn
class Chain:
    @workflow.run
    async def run(self) -> int:
        x = 0
        for _ in range(CHAIN):
            x = (await workflow.execute_activity(add_one, x, start_to_close_timeout=TIMEOUT))["x"]
        return x


@workflow.defn
class FanOut:
    @workflow.run
    async def run(self) -> list[int]:
        calls = (workflow.execute_activity(pause, x, start_to_close_timeout=TIMEOUT) for x in range(FAN_OUT))
        return [result["x"] for result in await asyncio.gather(*calls)]


def chain():
    call = {"module": "add_one", "inputs": {"x": "${x}"}, "outputs": {"x": "x"}}
    return {"variables": {"x": 0}, "steps": [{"id": f"s{n}", **call} for n in range(CHAIN)]}


def fan_out(size, concurrency):
    loop = {"id": "each", "foreach": f"${{range({size})}}", "max_concurrency": concurrency}
    return {"steps": [loop | {"module": "pause", "inputs": {"x": "${item}"}, "outputs": {"x": "x"}}]}


async def time_by_hand(address, definition, expected):
    client, name = await Client.connect(address), uuid.uuid4().hex
    async with Worker(
        client,
        task_queue=name,
        workflows=[definition],
        activities=[add_one, pause],
        max_concurrent_activities=SLOTS,
        workflow_runner=UnsandboxedWorkflowRunner(),
    ):
        started = time.perf_counter()
        assert await client.execute_workflow(definition.run, id=name, task_queue=name) == expected
        return time.perf_counter() - started


def time_tejun(address, document, expected):
    """Loading the workflow, connecting and following the run's progress all count."""
    registry, name = ServiceRegistry(), uuid.uuid4().hex
    registry.register_module("add_one", add_one)
    registry.register_module("pause", pause)
    with TemporalWorker(address, task_queue=name, registry=registry, concurrency=SLOTS):
        started = time.perf_counter()
        result = TemporalRunner(document, address, task_queue=name, verbose=False).run().raise_for_status()
        assert result["x"] == expected
        return time.perf_counter() - started, result.run_id


def compare(server, rounds):
    for title, definition, document, expected in [
        (f"chain of {CHAIN}", Chain, chain(), CHAIN),
        (f"fan-out of {FAN_OUT:,}", FanOut, fan_out(FAN_OUT, FAN_OUT), list(range(FAN_OUT))),
    ]:
        by_hand, ours = [], []
        for _ in range(rounds):
            by_hand.append(asyncio.run(time_by_hand(server.address, definition, expected)))
            ours.append(time_tejun(server.address, document, expected)[0])
        theirs, mine = statistics.median(by_hand), statistics.median(ours)
        print(f"{title}: {mine / theirs:.2f} x hand-written ({mine:.2f} s against {theirs:.2f} s; target 1.3)")


def long_loop(server):
    processor = time.process_time()
    seconds, run_id = time_tejun(server.address, fan_out(LONG, SLOTS), list(range(LONG)))
    processor, memory = time.process_time() - processor, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"foreach of {LONG:,}: {seconds:.0f} s, {LONG / seconds:.0f} steps a second")
    megabytes = memory / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"worker and client: {processor / LONG * 1000:.1f} ms of processor a step, {megabytes:.0f} MB at most")
    histories = [history.events for history in server.histories(run_id)]
    events, sizes = list(map(len, histories)), [sum(event.ByteSize() for event in each) for each in histories]
    print(f"{len(histories)} histories, the longest {max(events):,} events and {max(sizes) / 1e6:.1f} MB")
    print(f"a step adds {sum(events) / LONG:.1f} events and {sum(sizes) / LONG:.0f} bytes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with DevServer() as server:
        long_loop(server) if args.long else compare(server, args.rounds)
