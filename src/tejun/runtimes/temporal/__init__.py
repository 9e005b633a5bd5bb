"""Runs workflows on Temporal: the interpreter is the Temporal workflow, and each attempt an activity.

client    runner, run, store, finding, follower, server
workflow  workflows, slices, context, runtime, scheduler (deterministic: the tests replay recorded histories)
activity  worker, activities, site
shared    wire, feed
"""

from tejun.language import WorkflowError
from tejun.tasks.errors import PermanentError, import_extra

try:
    import_extra("temporalio", "temporal")
except PermanentError as error:
    raise WorkflowError(str(error)) from None

from .run import TemporalRun
from .runner import TemporalRunner
from .store import TemporalStore
from .worker import TemporalWorker

__all__ = ["TemporalRun", "TemporalRunner", "TemporalStore", "TemporalWorker"]
