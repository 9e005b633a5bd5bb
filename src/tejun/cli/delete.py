"""Delete a run, and leave none of its data in the journal's files.

The results that it cached go too. A running run must be cancelled first. The whole journal
is rewritten, so to delete many old runs, use `tejun prune`.

Examples:
  tejun delete 3fa9
"""

import argparse

from tejun.storage.store import Store

from .options import add_json_option, add_run_argument
from .output import SUCCEEDED, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_argument(parser)
    add_json_option(parser)


def main(args: argparse.Namespace) -> int:
    store = Store()
    run_id = store.find(args.run)
    store.delete(run_id)
    if args.json:
        print_json({"run_id": run_id, "deleted": 1})
    else:
        print(f"Deleted run {run_id}.")
    return SUCCEEDED
