import time

from tejun import task


@task
def add_one(x: int) -> dict:
    return {"x": x + 1}


@task
def wait() -> dict:
    time.sleep(0.05)
    return {"x": 1}


@task
def pass_on(x: str | None) -> dict:
    return {"x": x or "0123456789" * 1_000_000}
