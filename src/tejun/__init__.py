"""tejun: a YAML/JSON workflow engine for AI pipelines.

These are the public names. Each is imported when first used, so a small run pays for little.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_PUBLIC = {
    ".check": ["check_workflow"],
    ".check.schema": ["workflow_schema"],
    ".diagram": ["WorkflowVisualizer"],
    ".engine.events": ["Event"],
    ".engine.failure": ["Failure"],
    ".engine.result": ["RunError", "RunResult", "StepResult"],
    ".language": [
        "Diagnostic",
        "Workflow",
        "WorkflowError",
        "load_workflow",
        "parse_data",
        "to_json",
        "to_text",
    ],
    ".control.runner": ["TaskRunner"],
    ".storage.database": ["StoreError"],
    ".runtimes.journaled.resume": ["RunStateError"],
    ".storage.store": ["AttemptInfo", "LogLine", "RunInfo", "Store", "UnknownRun"],
    ".runtimes.run": ["Run"],
    ".runtimes.temporal": ["TemporalRun", "TemporalRunner", "TemporalStore", "TemporalWorker"],
    ".testing": ["run_tests"],
    ".testing.coverage": ["Coverage"],
    ".testing.report": ["Report", "Verdict"],
    ".testing.recording": ["record_test"],
    ".tasks.approval": ["Answer"],
    ".tasks.budget": ["BudgetExceeded"],
    ".tasks.catalog": ["Catalog"],
    ".tasks.context": ["Context", "Tool"],
    ".tasks.definition": ["Field", "Task"],
    ".tasks.errors": ["PermanentError", "RetryableError", "import_extra"],
    ".tasks.registry": ["ServiceRegistry", "service_registry", "task"],
    ".tasks.secrets": ["read_secret"],
    ".tasks.traits": ["Traits", "traits"],
    ".tracing": ["Tracing"],
}

if TYPE_CHECKING:
    from .check import check_workflow as check_workflow
    from .check.schema import workflow_schema as workflow_schema
    from .control.runner import TaskRunner as TaskRunner
    from .diagram import WorkflowVisualizer as WorkflowVisualizer
    from .engine.events import Event as Event
    from .engine.failure import Failure as Failure
    from .engine.result import RunError as RunError
    from .engine.result import RunResult as RunResult
    from .engine.result import StepResult as StepResult
    from .language import Diagnostic as Diagnostic
    from .language import Workflow as Workflow
    from .language import WorkflowError as WorkflowError
    from .language import load_workflow as load_workflow
    from .language import parse_data as parse_data
    from .language import to_json as to_json
    from .language import to_text as to_text
    from .runtimes.journaled.resume import RunStateError as RunStateError
    from .runtimes.run import Run as Run
    from .runtimes.temporal import TemporalRun as TemporalRun
    from .runtimes.temporal import TemporalRunner as TemporalRunner
    from .runtimes.temporal import TemporalStore as TemporalStore
    from .runtimes.temporal import TemporalWorker as TemporalWorker
    from .storage.database import StoreError as StoreError
    from .storage.store import AttemptInfo as AttemptInfo
    from .storage.store import LogLine as LogLine
    from .storage.store import RunInfo as RunInfo
    from .storage.store import Store as Store
    from .storage.store import UnknownRun as UnknownRun
    from .tasks.approval import Answer as Answer
    from .tasks.budget import BudgetExceeded as BudgetExceeded
    from .tasks.catalog import Catalog as Catalog
    from .tasks.context import Context as Context
    from .tasks.context import Tool as Tool
    from .tasks.definition import Field as Field
    from .tasks.definition import Task as Task
    from .tasks.errors import PermanentError as PermanentError
    from .tasks.errors import RetryableError as RetryableError
    from .tasks.errors import import_extra as import_extra
    from .tasks.registry import ServiceRegistry as ServiceRegistry
    from .tasks.registry import service_registry as service_registry
    from .tasks.registry import task as task
    from .tasks.secrets import read_secret as read_secret
    from .tasks.traits import Traits as Traits
    from .tasks.traits import traits as traits
    from .testing import run_tests as run_tests
    from .testing.coverage import Coverage as Coverage
    from .testing.recording import record_test as record_test
    from .testing.report import Report as Report
    from .testing.report import Verdict as Verdict
    from .tracing import Tracing as Tracing
else:
    # `import *` must work without the extras.
    __all__ = sorted(name for module, names in _PUBLIC.items() if "temporal" not in module for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _PUBLIC.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(module, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*(name for names in _PUBLIC.values() for name in names), "__version__"]
