"""Runs workflows on Temporal: the interpreter is the Temporal workflow, and each attempt an activity.

client    runner, run, store, follower, server
workflow  workflows, slices, runtime, scheduler    deterministic; a recorded history in the tests holds them to it
activity  worker, activities, site
shared    wire, feed
"""

from ...tasks.errors import import_extra

import_extra("temporalio", "temporal")

from .run import TemporalRun  # noqa: E402
from .runner import TemporalRunner  # noqa: E402
from .store import TemporalStore  # noqa: E402
from .worker import TemporalWorker  # noqa: E402

__all__ = ["TemporalRun", "TemporalRunner", "TemporalStore", "TemporalWorker"]
