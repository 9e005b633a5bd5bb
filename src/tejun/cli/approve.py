"""Answer a waiting approval and go on with the run, using the copy of the workflow stored with it.

Examples:
  tejun approve last
  tejun approve last --step review --reject --comment "The title is wrong"
"""

import argparse

from tejun.control.runner import TaskRunner
from tejun.storage.store import Store
from tejun.tasks.approval import Answer

from .common import add_run_argument, add_tasks_option, add_temporal_option
from .foreground import Foreground, add_execution_options, chdir_to_run
from .prompt import user_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_argument(parser)
    parser.add_argument("--step", metavar="ID", help="the approval to answer, when several are waiting")
    parser.add_argument("--reject", action="store_true", help="say no, which fails the step")
    parser.add_argument("--comment", default="", metavar="TEXT", help="becomes the step's output `comment`")
    add_tasks_option(parser)
    add_temporal_option(parser)
    add_execution_options(parser)


def main(args: argparse.Namespace) -> int:
    if args.temporal is not None:
        from .temporal import approve

        return approve(args)
    foreground, store = Foreground(args), Store()
    run_id = store.find(args.run)
    runner = TaskRunner.of_run(run_id, store, pinned=True, tasks=args.tasks, **foreground.runner_options())
    answer = Answer(not args.reject, user_name(), args.comment)
    return foreground.execute(chdir_to_run(runner.prepare_answer(run_id, answer, step=args.step)))
