"""With no server set up, Prefect starts one on loopback for each run. The warm-up creates its database."""

import os
import sys
import time

os.environ.update(
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_EPHEMERAL_ENABLED="true",
    PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="90",
    PREFECT_LOGGING_LEVEL="WARNING",
)

from prefect import flow, task
from prefect.task_runners import ThreadPoolTaskRunner

kind, n = sys.argv[1], int(sys.argv[2])


@task
def add_one(x):
    return x + 1


@task
def wait(item):
    time.sleep(0.05)
    return 1


@flow(task_runner=ThreadPoolTaskRunner(max_workers=100))
def work():
    if kind == "waits":
        return sum(wait.map(range(n)).result())
    x = 0
    for _ in range(n):
        x = add_one(x)
    return x


print("total:", work())
