"""A workflow's `directory`, which must be there before a run starts."""

import os

from .diagnostics import Diagnostic
from .model import Workflow


def missing_directory(workflow: Workflow) -> list[Diagnostic]:
    if (path := workflow.working_directory) is None or os.path.isdir(path):
        return []
    hint = "create it, or correct the path, which is relative to the workflow's folder"
    return [Diagnostic(workflow.node.find("directory").at, "missing-file", f"there is no folder {path}", hint)]
