"""The `tejun` command.

Each command is a module of this package with `add_arguments(parser)` and `main(args)`, imported only when it
is called. Its docstring is its help, and whatever follows "Examples:" there is printed after the options.
"""

import sys

COMMANDS = {
    "Write": {
        "init": "Start a project with a workflow that runs at once",
        "tasks": "List the tasks that steps can call, or describe one",
        "check": "Find mistakes in workflows without running them",
        "graph": "Draw a workflow or a run as a Mermaid diagram",
        "schema": "Print the JSON Schema of workflows, for editors",
        "import": "Convert a Dify or n8n export into a workflow",
    },
    "Run": {
        "run": "Run a workflow",
        "runs": "List recent runs",
        "show": "Show what each step of a run received, returned and logged",
        "resume": "Go on with a run that stopped, repeating no finished step",
        "approve": "Answer a waiting approval and go on with the run",
        "cancel": "Cancel a running or waiting run",
        "prune": "Delete old runs",
    },
    "Test": {
        "test": "Run workflow tests, with tasks mocked",
        "record": "Print a test that replays a run",
    },
    "Serve": {
        "serve": "Serve webhooks, schedules, an API and the pages of runs",
        "mcp": "Offer workflows as tools to an MCP client",
        "worker": "Run workflows and their tasks for a Temporal server",
    },
}
SUMMARIES = {name: summary for group in COMMANDS.values() for name, summary in group.items()}


def main() -> int:
    """Run the command in `sys.argv`, and return its exit code."""
    from .dispatch import dispatch

    return dispatch(sys.argv[1:])
