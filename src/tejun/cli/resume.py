"""Go on with a run that failed, was cancelled or was interrupted. Finished steps are not repeated.

The workflow is read as it is now, and a step runs again if its task or inputs have changed.

Examples:
  tejun resume last
  tejun resume last --from summary
"""

import argparse

from tejun.control.runner import TaskRunner
from tejun.storage.store import Store

from .common import add_run_argument, add_tasks_option
from .foreground import Foreground, add_execution_options, chdir_to_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_argument(parser)
    parser.add_argument(
        "--from", dest="from_step", metavar="ID", help="also run this step again, and all that ran after it"
    )
    parser.add_argument("--pinned", action="store_true", help="use the copy of the workflow stored with the run")
    add_tasks_option(parser)
    add_execution_options(parser)


def main(args: argparse.Namespace) -> int:
    foreground, store = Foreground(args), Store()
    run_id = store.find(args.run)
    runner = TaskRunner.of_run(run_id, store, pinned=args.pinned, tasks=args.tasks, **foreground.runner_options())
    return foreground.execute(chdir_to_run(runner.prepare_resume(run_id, from_step=args.from_step)))
