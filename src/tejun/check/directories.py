"""A run has one directory, so that a path means the same file in a workflow and in those that it calls."""

from collections.abc import Iterator

from tejun.language import Diagnostic, Workflow
from tejun.language.loader import missing_directory


def check_directories(workflow: Workflow) -> Iterator[Diagnostic]:
    # It may exist only where the workflow is deployed.
    yield from (each._replace(severity="warning") for each in missing_directory(workflow))
    for file in workflow.files.values():
        if file.working_directory not in (None, workflow.working_directory):
            message = f"when {workflow.source.name} calls this workflow, it works in that one's directory instead"
            hint = "give both the same folder as their `directory`"
            yield Diagnostic(file.node.find("directory").at, "unused-config", message, hint, "warning")
