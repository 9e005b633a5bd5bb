"""Runs workflows on Temporal: the interpreter is the Temporal workflow, and each attempt an activity.

in a workflow   workflows, slices, slice_frame, runtime, effects, scheduler (tests replay recorded histories)
in an activity  worker, activities, lease, worker_run, worker_tools
in the client   control/temporal
in all three    connection, wire, feed
"""

from tejun.language import WorkflowError
from tejun.tasks.errors import PermanentError, import_extra

try:
    import_extra("temporalio", "temporal")
except PermanentError as error:
    raise WorkflowError(str(error)) from None
