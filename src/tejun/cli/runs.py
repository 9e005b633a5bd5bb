"""List recent runs, the latest first.

Examples:
  tejun runs
  tejun runs --status waiting
  tejun runs notes.yaml --limit 100 --json
"""

import argparse
import sys
import time
from typing import Any

from tejun.console.text import Style, duration, local_time, one_line, table
from tejun.storage.store import RUN_STATUSES, RunInfo, Store

from .options import add_json_option, count
from .output import SUCCEEDED, iso_time, print_json, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="only the runs of this workflow")
    statuses = f"one of: {', '.join(RUN_STATUSES)}"
    parser.add_argument("--status", type=str.lower, choices=RUN_STATUSES, metavar="STATUS", help=statuses)
    parser.add_argument("-n", "--limit", type=count, default=20, metavar="N", help="how many to list (default: 20)")
    add_json_option(parser)


def main(args: argparse.Namespace) -> int:
    store = Store()
    runs = store.runs(args.limit, status=args.status, file=args.file)
    if args.json:
        print_json([facts_of(run) for run in runs])
    elif runs:
        style = Style(sys.stdout)
        origin = "ORIGIN" if any(run.origin for run in runs) else ""
        header = ("RUN", "STATUS", "STARTED", "TOOK", "WORKFLOW", origin)
        first, *lines = table([header, *(_row(run, style) for run in runs)], right=[3])
        print(style.paint(first, "dim"), *lines, sep="\n")
    else:
        which = "such runs" if args.status or args.file or not args.limit else "runs"
        say(f"No {which} are stored in {store.directory}.")
    return SUCCEEDED


def facts_of(run: RunInfo) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "status": run.status,
        "needs_person": run.needs_person,
        "workflow": run.name,
        "workflow_id": run.workflow or None,
        "file": run.file,
        "origin": run.origin or None,
        "started_at": iso_time(run.started),
        "ended_at": iso_time(run.ended),
    }


def _row(run: RunInfo, style: Style) -> tuple[str, ...]:
    end = time.time() if run.status == "running" else run.ended
    return (
        run.id,
        style.mark(run.status, "needs a person" if run.needs_person else run.status),
        local_time(run.started),
        duration(end - run.started) if end else "",
        one_line(run.name, 60),
        one_line(run.origin, 40),
    )
