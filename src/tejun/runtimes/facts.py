"""What a new run's expressions read under `run` and `env`."""

import datetime
import os

from tejun.engine.runtime import RunFacts
from tejun.language import Workflow


def new_facts(workflow: Workflow) -> RunFacts:
    started_at = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
    env = {name: os.environ[name] for name in sorted(workflow.names_read("env")) if name in os.environ}
    return RunFacts(os.urandom(6).hex(), started_at, None, env)
