"""Offer the workflows in a folder as tools to an MCP client, which starts this command and talks to it on stdio.

Each workflow is a tool, beside check_workflow, list_tasks and show_run. Runs are journaled like any other.

Examples:
  claude mcp add workflows -- tejun mcp /path/to/workflows
  tejun mcp . --env-file .env
"""

import argparse
import io

from tejun.tasks.errors import import_extra

from .env_files import add_env_file_option, load_env_files
from .options import add_directory_argument, add_tasks_option
from .output import SUCCEEDED, reserve_stdout


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_directory_argument(parser)
    add_tasks_option(parser)
    add_env_file_option(parser)


def main(args: argparse.Namespace) -> int:
    stdout = reserve_stdout()
    assert isinstance(stdout, io.TextIOWrapper)
    stdout.reconfigure(encoding="utf-8", newline="\n")
    load_env_files(args.env_file)
    import_extra("mcp", "mcp")
    from tejun.mcp.server import serve

    serve(args.directory, args.tasks, stdout)
    return SUCCEEDED
