"""Go on with a run that failed, was cancelled or was interrupted. Finished steps are not repeated.

The workflow is read as it is now, and a step runs again if its task or inputs have changed.

Examples:
  tejun resume last
  tejun resume last --from summary
"""

import argparse

from .foreground import Foreground, add_execution_options
from .options import add_run_argument, add_tasks_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_argument(parser)
    parser.add_argument(
        "--from", dest="from_step", metavar="ID", help="also run this step again, and all that ran after it"
    )
    parser.add_argument("--pinned", action="store_true", help="use the copy of the workflow stored with the run")
    add_tasks_option(parser)
    add_execution_options(parser)


def main(args: argparse.Namespace) -> int:
    foreground = Foreground(args)
    runner, run_id = foreground.stored_runner(pinned=args.pinned)
    return foreground.execute(runner.prepare_resume(run_id, args.from_step))
