"""Tasks that leave a line in the file `name` each time that they act."""

import os
import time
from pathlib import Path

from tejun import Context, RetryableError, task


def act(name):
    with open(name, "a") as file:
        print(os.getpid(), file=file)


@task(idempotent=lambda inputs: inputs.get("safe"))
def stubborn(name: str, safe: bool | None = None, gate: str = "gate"):
    """Ignores its cancellation, until the file `gate` exists."""
    act(name)
    while not Path(gate).exists():
        time.sleep(0.05)


@task(idempotent=False)
def post(name: str, error: str = ""):
    act(name)
    if error:
        raise {"refused": RetryableError, "dropped": ConnectionError}[error](error)
    return os.getpid()


@task(idempotent=True)
def agent(ctx: Context, name: str, safe: bool):
    posted = ctx.tool("post").call({"name": f"{name}-posted"})
    ctx.tool("stubborn").call({"name": name, "safe": safe})
    return posted
