"""The options that several commands share."""

import argparse
import os

import tejun


def add_tasks_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tasks",
        action="append",
        default=[],
        metavar="SOURCE",
        help="a Python file or module that defines tasks; may be repeated",
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON, and nothing else, on stdout")


def add_run_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id, the start of one, or `last`")


def add_temporal_option(parser: argparse.ArgumentParser, help: str = "the run is on this Temporal server") -> None:
    parser.add_argument("--temporal", metavar="HOST:PORT", help=help)


def open_store(temporal: str | None) -> "tejun.Store | tejun.TemporalStore":
    """The runs on the server that `--temporal` names, or else those in the journal."""
    return tejun.Store() if temporal is None else tejun.TemporalStore(temporal)


def count(text: str) -> int:
    """The type of an option that takes a whole number from 0 up."""
    if not (text.isdecimal() and len(text) < 19):
        raise argparse.ArgumentTypeError(f'must be a whole number, not "{text}"')
    return int(text)


def add_directory_argument(parser: argparse.ArgumentParser) -> None:
    help = "the folder of workflows (default: this one)"
    parser.add_argument("directory", metavar="DIR", nargs="?", default=".", type=_folder, help=help)


def add_grace_option(parser: argparse.ArgumentParser) -> None:
    help = "how long running steps get to finish after Ctrl-C or SIGTERM (default: %(default)s)"
    parser.add_argument("--grace-seconds", type=count, default=20, metavar="SECONDS", help=help)


def _folder(path: str) -> str:
    if not os.path.isdir(path):
        raise argparse.ArgumentTypeError(f"{path} is not a folder; give the folder that holds the workflows")
    return path
