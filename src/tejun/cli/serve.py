"""Serve the workflows in a folder: their schedules and webhooks, a JSON API, and pages that show their runs.

Prints an address that signs a browser in. The token is TEJUN_TOKEN, or else is made up at each start.

Examples:
  tejun serve .
  TEJUN_TOKEN=... tejun serve workflows --host 0.0.0.0 --url https://flows.example.com
"""

import argparse
import logging
import os
import re

from tejun.language import WorkflowError
from tejun.tasks.errors import PermanentError, import_extra

from .common import SUCCEEDED, add_tasks_option, count, say
from .env_files import add_env_file_option, load_env_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("directory", metavar="DIR", nargs="?", default=".", help="the folder of workflows (default: this one)")
    option("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    option("--port", type=count, default=8080, help="the port, or 0 for any free one (default: %(default)s)")
    option("--url", type=_url, default="", help="where people reach the server, for `run.url`")
    option("--max-runs", type=_positive, default=8, metavar="N", help="runs executed at once (default: %(default)s)")
    option(
        "--max-queued",
        type=_positive,
        default=10_000,
        metavar="N",
        help="runs that may wait their turn before new ones are refused (default: %(default)s)",
    )
    option(
        "--grace-seconds",
        type=count,
        default=20,
        metavar="SECONDS",
        help="how long running steps get to finish when the server stops (default: %(default)s)",
    )
    add_tasks_option(parser)
    add_env_file_option(parser)


def main(args: argparse.Namespace) -> int:
    if not os.path.isdir(args.directory):
        raise WorkflowError(f"{args.directory} is not a folder; give the folder that holds the workflows")
    load_env_files(args.env_file)
    try:
        for library in ("flask", "waitress", "cronsim"):
            import_extra(library, "server")
    except PermanentError as error:
        raise WorkflowError(str(error)) from None
    from tejun.server.main import serve
    from tejun.server.settings import Settings

    _log_to_stderr()
    serve(Settings._make(getattr(args, name) for name in Settings._fields))
    return SUCCEEDED


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


def _log_to_stderr() -> None:
    handler = _Say()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("tejun")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _positive(text: str) -> int:
    if not (number := count(text)):
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def _url(text: str) -> str:
    if text and not re.fullmatch(r"https?://[^/?#\s]+/?", text):
        raise argparse.ArgumentTypeError(f'must be a scheme and host, as in https://flows.example.com, not "{text}"')
    return text.rstrip("/")
