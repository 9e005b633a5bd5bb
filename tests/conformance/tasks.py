"""Tasks for the conformance cases. Each answers from its inputs and attempt alone, so any runtime may repeat it."""

import asyncio
import datetime
import decimal
import sys

from tejun import Context, PermanentError, RetryableError, task

ERRORS = {
    "ValueError": ValueError,
    "KeyError": KeyError,
    "ConnectionResetError": ConnectionResetError,
    "PermanentError": PermanentError,
    "RetryableError": RetryableError,
}


@task
def echo(**values):
    return values


@task
def flaky(ctx: Context, failures: int = 99, error: str = "ValueError", value=None, retry_after=None):
    if ctx.attempt > failures:
        return {"attempt": ctx.attempt, "value": value}
    if retry_after is not None:
        raise RetryableError("come back later", retry_after=retry_after)
    raise ERRORS[error](f"attempt {ctx.attempt} broke")


@task
def check(ok: bool, value=None):
    if not ok:
        raise ValueError(f"bad {value}")
    return {"value": value}


@task
def nap(ctx: Context, seconds: float, value=None):
    ctx.sleep(seconds)
    return {"value": value}


@task
async def async_nap(seconds: float, value=None):
    await asyncio.sleep(seconds)
    return {"value": value}


@task
def typed(count: int, ratio: float, flag: bool, name: str):
    return {"values": [count, ratio, flag, name]}


@task
def plain(value):
    return value


@task
def mutate(rows: list):
    rows.append("changed")
    return {"size": len(rows)}


@task
def rich():
    return {
        "blob": b"\x00\xff",
        "day": datetime.date(2026, 1, 2),
        "price": decimal.Decimal("1.10"),
        "by_code": {200: "ok"},
        "tagged": {"$tejun": ["bytes", "AA=="]},
        "ordered": {"z": 1, "a": 2},
    }


@task
def kinds(**values):
    return {"kinds": {name: type(value).__name__ for name, value in values.items()}}


@task
def trickster():
    return {"text": "${secrets.CONFORMANCE_SECRET} {{ x }}"}


@task
def leave():
    sys.exit(3)


@task("Greeter")
class Greeter:
    def __init__(self, config):
        self.greeting = config.get("greeting", "hello")

    def execute(self, inputs):
        return {"text": f"{self.greeting} {inputs['name']}"}
