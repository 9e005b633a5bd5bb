"""tejun on Temporal against hand-written Temporal workflows, on the same dev server in the same run.

python bench/temporal.py            a 100-step chain and a 1,000-element fan-out, as ratios
python bench/temporal.py --long     a foreach of 20,000 elements, and the size of its histories

Each prints a Markdown table. It starts a dev server, so `temporal` must be on the PATH. Client and worker share
this process, and processor time is theirs, without the server's.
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
from typing import NamedTuple

from measuring import duration, table
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tejun import ServiceRegistry, TemporalRunner, TemporalWorker

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.temporal import DevServer

CHAIN, FAN_OUT, LONG, SLOTS = 100, 1000, 20_000, 100
TIMEOUT = timedelta(minutes=5)


class Times(NamedTuple):
    clock: float
    processor: float

    @classmethod
    def now(cls):
        return cls(time.perf_counter(), time.process_time())

    def until_now(self):
        return Times(*(end - start for start, end in zip(self, self.now(), strict=True)))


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
        started = Times.now()
        assert await client.execute_workflow(definition.run, id=name, task_queue=name) == expected
        return started.until_now()


def time_tejun(address, document, expected):
    """Loading the workflow, connecting and following the run's progress all count."""
    registry, name = ServiceRegistry(), uuid.uuid4().hex
    registry.register_module("add_one", add_one)
    registry.register_module("pause", pause)
    with TemporalWorker(address, task_queue=name, registry=registry, concurrency=SLOTS):
        started = Times.now()
        result = TemporalRunner(document, address, task_queue=name, verbose=False).run().raise_for_status()
        assert result["x"] == expected
        return started.until_now(), result.run_id


def median(samples):
    return Times(*map(statistics.median, zip(*samples, strict=True)))


def compare(server, rounds):
    rows = []
    for title, definition, document, expected in [
        (f"Chain of {CHAIN}", Chain, chain(), CHAIN),
        (f"Fan-out of {FAN_OUT:,}", FanOut, fan_out(FAN_OUT, FAN_OUT), list(range(FAN_OUT))),
    ]:
        by_hand, ours = [], []
        for _ in range(rounds):
            by_hand.append(asyncio.run(time_by_hand(server.address, definition, expected)))
            ours.append(time_tejun(server.address, document, expected)[0])
        theirs, mine = median(by_hand), median(ours)
        times = duration(mine.clock), duration(theirs.clock), f"{mine.clock / theirs.clock:.2f}"
        rows.append([title, *times, duration(mine.processor), duration(theirs.processor)])
    return table(["On Temporal", "tejun", "Hand-written", "Ratio", "Processor, tejun", "Processor, hand-written"], rows)


def long_loop(server):
    times, run_id = time_tejun(server.address, fan_out(LONG, SLOTS), list(range(LONG)))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    histories = [history.events for history in server.histories(run_id)]
    events, sizes = list(map(len, histories)), [sum(event.ByteSize() for event in each) for each in histories]
    rows = {
        "Time": f"{times.clock:.0f} s",
        "Processor time a step, worker and client": f"{times.processor / LONG * 1000:.1f} ms",
        "Peak memory, worker and client": f"{memory / 1e6:.0f} MB",
        "History events a step": f"{sum(events) / LONG:.1f}",
        "History size a step": f"{sum(sizes) / LONG / 1000:.1f} kB",
        "Histories": len(histories),
        "The longest history": f"{max(events):,} events, {max(sizes) / 1e6:.1f} MB",
    }
    return table([f"A `foreach` of {LONG:,} on Temporal", "Measured"], rows.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with DevServer() as server:
        print(long_loop(server) if args.long else compare(server, args.rounds))
