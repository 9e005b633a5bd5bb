"""Steps are recorded in SQLite. The warm-up creates the database."""

import asyncio
import sys

from dbos import DBOS

kind, n = sys.argv[1], int(sys.argv[2])
DBOS(config={"name": "bench", "system_database_url": "sqlite:///state.db", "log_level": "ERROR", "enable_otlp": False})


@DBOS.step()
def add_one(x):
    return x + 1


@DBOS.workflow()
def chain():
    x = 0
    for _ in range(n):
        x = add_one(x)
    return x


@DBOS.step()
async def wait(slots):
    async with slots:
        await asyncio.sleep(0.05)
    return 1


@DBOS.workflow()
async def waits():
    slots = asyncio.Semaphore(100)  # Taken inside the step, as replay needs steps to start in a fixed order.
    return sum(await asyncio.gather(*(wait(slots) for _ in range(n))))


DBOS.launch()
print("total:", chain() if kind == "chain" else asyncio.run(waits()))
DBOS.destroy()
