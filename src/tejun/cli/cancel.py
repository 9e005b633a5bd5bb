"""Cancel a run, and wait until its `finally` steps are done.

A running run is stopped by the process that holds it. For a waiting or interrupted
one, `finally` runs here. With --temporal, the workers do both.

Examples:
  tejun cancel last
"""

import argparse
import time

from tejun.control.runner import TaskRunner
from tejun.engine.result import RunResult
from tejun.storage.store import Store

from .common import FAILED, SUCCEEDED, add_run_argument, add_tasks_option, add_temporal_option, print_json, say
from .foreground import Foreground, add_execution_options, chdir_to_run

_PATIENCE_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_argument(parser)
    add_tasks_option(parser)
    add_temporal_option(parser)
    add_execution_options(parser)


def main(args: argparse.Namespace) -> int:
    if args.temporal is not None:
        from .temporal import cancel

        return cancel(args)
    foreground, store = Foreground(args), Store()
    run = store.info(args.run)
    result = _ask_holder(store, run.id) if run.status == "running" else None
    if result is not None and result.status != "waiting":  # It may have parked before it noticed.
        if args.json:
            print_json(result.to_dict())
        if result.status == "running":
            say(f"Run {run.id} has been asked to stop, and is still running after {_PATIENCE_SECONDS} s.")
        elif result.status != "cancelled":
            say(f"Run {run.id} stopped before it could be cancelled; its status is {result.status}.")
        elif not args.quiet:
            say(f"Run {run.id} is cancelled.")
    else:
        runner = TaskRunner.of_run(run.id, store, pinned=True, tasks=args.tasks, **foreground.runner_options())
        foreground.execute(chdir_to_run(runner.prepare_cancel(run.id)))
    return SUCCEEDED if store.info(run.id).status == "cancelled" else FAILED


def _ask_holder(store: Store, run_id: str) -> RunResult:
    store.request_cancel(run_id)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while store.info(run_id).status == "running" and time.monotonic() < deadline:
        time.sleep(0.1)
    return store.result(run_id)
