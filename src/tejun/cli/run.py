"""Run a workflow. Progress goes to stderr, and the workflow's outputs to stdout.

Exit codes: 0 succeeded, 1 failed, 2 could not start, 3 waiting for approval,
129, 130 and 143 cancelled by a closed terminal, Ctrl-C and SIGTERM.

Examples:
  tejun run workflow.yaml
  tejun run notes.yaml -i channel=dev -i count=5
  echo '{"channel": "dev"}' | tejun run notes.yaml --input-file - --json
  tejun run notes.yaml --temporal localhost:7233 --detach
"""

import argparse
import gc
from typing import Any

from tejun.control.runner import TaskRunner
from tejun.language import WorkflowError, accept_inputs, load_workflow

from .common import add_tasks_option, add_temporal_option, print_diagnostics
from .foreground import Foreground, add_execution_options
from .inputs import add_input_options, read_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the workflow, in YAML or JSON")
    add_input_options(parser)
    add_tasks_option(parser)
    add_execution_options(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="check the file and the inputs and show the plan; run nothing"
    )
    parser.add_argument("--no-store", action="store_true", help="keep no journal: the run cannot be shown or resumed")
    add_temporal_option(parser, "run it on the workers of this Temporal server")
    parser.add_argument("--detach", action="store_true", help="with --temporal: print the run's id, and do not wait")


def main(args: argparse.Namespace) -> int:
    if args.temporal is not None:
        from .temporal import run

        return run(args)
    if args.detach:
        raise WorkflowError("--detach needs workers to leave the run to\nhint: add `--temporal HOST:PORT`")
    foreground = Foreground(args)
    workflow = load_workflow(args.file)
    gc.freeze()  # The workflow stays to the end, so no collection need walk through it.
    given = read_inputs(args, workflow)
    is_stored = not (args.no_store or args.dry_run)
    runner = TaskRunner(workflow, store=is_stored or None, tasks=args.tasks, **foreground.runner_options())
    inputs = _check(runner, given, warn=not args.quiet)
    if args.dry_run:
        from .plan import show_plan

        return show_plan(workflow, inputs, as_json=args.json)
    return foreground.execute(runner.prepare(given), is_stored=is_stored)


def _check(runner: TaskRunner, given: dict[str, Any], warn: bool) -> dict[str, Any]:
    """Refuse what cannot start, all problems at once, and return the converted inputs."""
    workflow, catalog = runner.definition, runner.catalog()
    problems = catalog.missing(workflow)
    try:
        inputs = accept_inputs(workflow, given)
    except WorkflowError as error:
        problems = [*problems, *error.diagnostics]
    if problems:
        raise WorkflowError(problems)
    if warn:
        from tejun.check import check_workflow

        # These keep no run from starting, as the path at fault may not be taken.
        findings = check_workflow(workflow, catalog=catalog)
        print_diagnostics(finding._replace(severity="warning") for finding in findings)
    return inputs
