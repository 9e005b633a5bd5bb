"""Offer the workflows in a folder as tools to an MCP client, which starts this command and talks to it on stdio.

Each workflow is a tool, beside check_workflow, list_tasks and show_run. Runs are journaled like any other.

Examples:
  claude mcp add workflows -- tejun mcp /path/to/workflows
  tejun mcp . --env-file .env
"""

import argparse
import io
import os

from tejun.language import WorkflowError
from tejun.tasks.errors import PermanentError, import_extra

from .common import SUCCEEDED, add_tasks_option, reserve_stdout
from .env_files import add_env_file_option, load_env_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory", metavar="DIR", nargs="?", default=".", help="the folder of workflows (default: this one)"
    )
    add_tasks_option(parser)
    add_env_file_option(parser)


def main(args: argparse.Namespace) -> int:
    stdout = reserve_stdout()
    assert isinstance(stdout, io.TextIOWrapper)
    stdout.reconfigure(encoding="utf-8", newline="\n")
    if not os.path.isdir(args.directory):
        raise WorkflowError(f"{args.directory} is not a folder; give the folder that holds the workflows")
    load_env_files(args.env_file)
    try:
        for library in ("mcp", "cronsim"):
            import_extra(library, "mcp")
    except PermanentError as error:
        raise WorkflowError(str(error)) from None
    from tejun.mcp.server import serve

    serve(args.directory, args.tasks, stdout)
    return SUCCEEDED
