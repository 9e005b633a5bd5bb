"""Run a workflow. Progress goes to stderr, and the workflow's outputs to stdout.

Exit codes: 0 succeeded, 1 failed, 2 could not start, 3 waiting for approval,
130 and 143 cancelled by Ctrl-C and SIGTERM.

Examples:
  tejun run workflow.yaml
  tejun run notes.yaml -i channel=dev -i count=5
  echo '{"channel": "dev"}' | tejun run notes.yaml --input-file - --json
"""

import argparse

from tejun import TaskRunner, Workflow, load_workflow

from .common import add_tasks_option, print_diagnostics
from .execution import Execution, add_execution_options
from .inputs import add_input_options, read_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the workflow, in YAML or JSON")
    add_input_options(parser)
    add_tasks_option(parser)
    add_execution_options(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="check the file and the inputs and show the plan; run nothing"
    )
    parser.add_argument(
        "--no-store", action="store_true", help="keep no journal: the run cannot be shown or resumed"
    )


def main(args: argparse.Namespace) -> int:
    execution = Execution(args)
    workflow = load_workflow(args.file)
    inputs = read_inputs(args, workflow)
    is_stored = not (args.no_store or args.dry_run)
    runner = TaskRunner(workflow, store=is_stored or None, tasks=args.tasks, **execution.runner_options())
    if args.dry_run:
        from .plan import show_plan

        _warn(args, runner, workflow)
        return show_plan(runner, inputs, as_json=args.json)
    run = runner.prepare(inputs)
    _warn(args, runner, workflow)
    return execution.execute(run, is_stored=is_stored)


def _warn(args: argparse.Namespace, runner: TaskRunner, workflow: Workflow) -> None:
    if not args.quiet:
        from tejun import check_workflow

        findings = check_workflow(workflow, catalog=runner.catalog())
        print_diagnostics(finding._replace(severity="warning") for finding in findings)
