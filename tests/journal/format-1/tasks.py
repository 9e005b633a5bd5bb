import datetime
import decimal
import os

from tejun import task


@task
def gather(token):
    values = [b"\x00\xff", datetime.date(2026, 1, 2), decimal.Decimal("1.10"), {1: ("a",)}, "長" * 600]
    return {"found": [token, *values]}


@task
def work(n, ctx):
    ctx.record_usage("local/tiny", 10, 1)
    if ctx.attempt == 1:
        raise ValueError("try again")
    return {"n": n * 2}


@task
def finish(ending):
    if not os.path.exists("mended"):
        if ending == "crash":
            os._exit(9)
        if ending == "fail":
            raise ValueError("not mended")
