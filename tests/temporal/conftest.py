import os
import uuid

import pytest
from support.conformance import ENVIRONMENT, TASKS
from support.temporal import DevServer

from tejun import TemporalWorker


@pytest.fixture(scope="session")
def server():
    if not DevServer.is_installed:
        pytest.skip("needs `temporal` on the PATH (conda-forge's temporalio-cli)")
    with DevServer() as started:
        yield started


@pytest.fixture(autouse=True)
def environment(monkeypatch, folder):
    """A task queue of the test's own, and none of the developer's Temporal settings."""
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    settings = {"TEMPORAL_TASK_QUEUE": uuid.uuid4().hex, "TEMPORAL_CONFIG_FILE": str(folder / "temporal.toml")}
    for name, value in (ENVIRONMENT | settings).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def address(server, environment):
    """Of a server whose worker, in this process, has the conformance suite's tasks."""
    with TemporalWorker(server.address, tasks=[TASKS], grace_seconds=0):
        yield server.address
