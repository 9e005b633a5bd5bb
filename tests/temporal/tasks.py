"""Tasks that show which worker ran them, and wait for the test."""

import os
from pathlib import Path

from tejun import Context, task


@task(idempotent=True)
def held(ctx: Context, name: str, gate: str = "gate"):
    """Leave the file `name.PID`, and go on once the file `gate` exists."""
    Path(f"{name}.{os.getpid()}").touch()
    while not Path(gate).exists():
        ctx.sleep(0.05)
    return {"name": name, "pid": os.getpid(), "attempt": ctx.attempt}
