from tejun.check import check_workflow as check_workflow
from tejun.check.schema import workflow_schema as workflow_schema
from tejun.control.runner import TaskRunner as TaskRunner
from tejun.control.temporal.run import TemporalRun as TemporalRun
from tejun.control.temporal.runner import TemporalRunner as TemporalRunner
from tejun.control.temporal.store import TemporalStore as TemporalStore
from tejun.diagram import WorkflowVisualizer as WorkflowVisualizer
from tejun.engine.events import Event as Event
from tejun.engine.failure import Failure as Failure
from tejun.engine.result import RunError as RunError, RunResult as RunResult, StepResult as StepResult
from tejun.language import (
    Diagnostic as Diagnostic,
    Workflow as Workflow,
    WorkflowError as WorkflowError,
    parse_data as parse_data,
    to_json as to_json,
    to_text as to_text,
)
from tejun.language.question import Question as Question
from tejun.runtimes.errors import RunStateError as RunStateError
from tejun.runtimes.run import Run as Run
from tejun.runtimes.temporal.worker import TemporalWorker as TemporalWorker
from tejun.storage.database import StoreError as StoreError
from tejun.storage.runs.history import AttemptInfo as AttemptInfo, LogLine as LogLine
from tejun.storage.store import (
    RunInfo as RunInfo,
    Store as Store,
    UnknownRun as UnknownRun,
)
from tejun.tasks.approval import Answer as Answer
from tejun.tasks.approval_form import BadAnswer as BadAnswer
from tejun.tasks.budget import BudgetExceeded as BudgetExceeded
from tejun.tasks.catalog import Catalog as Catalog
from tejun.tasks.channel import Tool as Tool
from tejun.tasks.context import Context as Context
from tejun.tasks.definition import Field as Field, Task as Task
from tejun.tasks.errors import (
    PermanentError as PermanentError,
    RetryableError as RetryableError,
    import_extra as import_extra,
)
from tejun.tasks.loading import load_workflow as load_workflow
from tejun.tasks.masking.secrets import read_secret as read_secret
from tejun.tasks.registry import ServiceRegistry as ServiceRegistry, service_registry as service_registry, task as task
from tejun.tasks.step_check import Placeholder as Placeholder, StepCheck as StepCheck
from tejun.tasks.traits import Traits as Traits, traits as traits
from tejun.testing import run_tests as run_tests
from tejun.testing.coverage import Coverage as Coverage
from tejun.testing.recording import record_test as record_test
from tejun.testing.report import Report as Report, Verdict as Verdict
from tejun.tracing import Tracing as Tracing

__version__: str
