"""Executing a run in the foreground: its progress, approvals, summary, result and exit code."""

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Protocol

from tejun.console.live import LiveArea
from tejun.console.progress import Progress
from tejun.console.summary import heading, named_values, summary
from tejun.console.text import Style, printable, write_line
from tejun.engine.events import Event
from tejun.engine.result import RunResult
from tejun.language import Workflow, WorkflowError
from tejun.runtimes.run import Run

from .common import FAILED, SUCCEEDED, WAITING, add_json_option, print_json, print_refusal, reserve_stdout
from .env_files import add_env_file_option, load_env_files


class Executable(Protocol):
    """What we need of a `Run`."""

    @property
    def id(self) -> str: ...
    @property
    def workflow(self) -> Workflow: ...
    @property
    def signal(self) -> int | None: ...
    def execute(self) -> RunResult: ...
    def handling_signals(self) -> AbstractContextManager[object]: ...


def add_execution_options(parser: argparse.ArgumentParser) -> None:
    add_env_file_option(parser)
    add_json_option(parser)
    parser.add_argument("-q", "--quiet", action="store_true", help="print only the outputs, or what went wrong")
    parser.add_argument("--diagram", action="store_true", help="print the Mermaid diagram before and after the run")


class Foreground:
    """Make one before any task is imported, build the runner with `runner_options()`, then `execute` its run.

    `listeners` get each event, and more may be added. `temporal` is the address of the run's server, if any.
    """

    def __init__(self, args: argparse.Namespace, temporal: str | None = None) -> None:
        if args.json:
            reserve_stdout()
        load_env_files(args.env_file)
        self.listeners: list[Callable[[Event], None]] = []
        self._args = args
        self._temporal = temporal
        self._style = Style(sys.stderr)
        self._live = LiveArea() if self._style.is_terminal and not args.quiet else None

    def runner_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"verbose": False, "on_event": self.on_event}
        if sys.stdin.isatty() and sys.stderr.isatty():
            from .prompt import Prompt

            prompt = Prompt(self._style, self._live)
            self.listeners.append(prompt.on_event)
            options["ask"] = prompt.ask
        return options

    def on_event(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def execute(self, run: Executable, is_stored: bool = True) -> int:
        """Execute the run, report it, and return the exit code."""
        if not self._args.quiet:
            _say(heading(run.workflow.name, run.id, self._style))
        self._draw(run.workflow, None)
        try:
            with run.handling_signals(), self._watching(run):
                result = run.execute()
        except WorkflowError as error:  # The journal or the server failed us, and steps may have run.
            print_refusal(error, self._args.json, run.id)
            return FAILED
        self._draw(run.workflow, result)
        self.report(result, is_stored)
        if run.signal and result.status != "succeeded":
            return 128 + run.signal
        return {"succeeded": SUCCEEDED, "waiting": WAITING}.get(result.status, FAILED)

    def report(self, result: RunResult, is_stored: bool = True) -> None:
        if result.status != "succeeded" or not self._args.quiet:
            gap = "" if self._args.quiet else "\n"
            _say(gap + summary(result, self._style))
        if self._args.json:
            print_json(result.to_dict())
        elif result.outputs:
            print(named_values(result.to_dict()["outputs"]), flush=True)
        if is_stored and result.status != "succeeded":
            options = [word for path in self._args.env_file for word in ("--env-file", path)]
            if commands := next_commands(result, options, self._temporal):
                _say("\n" + commands)

    def _watching(self, run: Executable) -> AbstractContextManager[None]:
        if self._args.quiet:
            return nullcontext()
        if not self._live:
            self.listeners.append(Progress(run.workflow, _say, self._style))
            return nullcontext()
        progress = Progress(run.workflow, self._live.say, self._style, live=True)
        self.listeners.append(progress)
        cancelling = self._style.paint("Cancelling; press Ctrl-C again to stop at once.", "yellow")
        return self._live.showing(lambda: progress.rows() + ([cancelling] if run.signal else []))

    def _draw(self, workflow: Workflow, result: RunResult | None) -> None:
        if self._args.diagram:
            from tejun.console.verbose_log import diagram

            _say("\n" + diagram(workflow, result) + ("\n" if result is None else ""))


def chdir_to_run(run: Run) -> Run:
    """Move to where the run started, so that a task's own `open("out.txt")` means the file it meant then."""
    with suppress(OSError):  # If the folder is gone, a step that needs it will say so.
        os.chdir(run.directory)
    return run


def temporal_option(address: str | None) -> list[str]:
    return [] if address is None else ["--temporal", address]


def next_commands(result: RunResult, options: list[str], temporal: str | None = None) -> str:
    """How to go on with a run that has not succeeded. One that has ended on Temporal cannot."""
    from shlex import join

    options = [*options, *temporal_option(temporal)]
    if not result.waiting:
        if temporal is not None:
            return ""
        resume, error = ["tejun", "resume", result.run_id], result.error
        if error and error.causes and f"--from {error.causes[0]};" in error.message:
            again = join([*resume, "--from", error.causes[0], *options])
            return printable(f"Once you have made sure that it did not take effect:\n  {again}")
        return printable(f"To go on from there:\n  {join([*resume, *options])}")
    steps = [["--step", each.path] for each in result.waiting] if len(result.waiting) > 1 else [[]]
    commands = [join(["tejun", "approve", result.run_id, *step, *options]) for step in steps]
    return printable("\n  ".join(["To approve (or add --reject):", *commands]))


def _say(painted: str) -> None:
    write_line(sys.stderr, painted)
