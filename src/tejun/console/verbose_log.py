"""The log of `TaskRunner(verbose=True)`."""

import sys

from tejun.diagram import draw_workflow
from tejun.engine.events import Event
from tejun.engine.result import RunResult
from tejun.language import Workflow

from .progress import Progress
from .summary import heading, paragraphs, summary
from .text import Style, one_line, printable, write_line

_RULE = "=" * 70


class VerboseLog:
    """A listener for one run. It prints to stderr a banner, the diagram, each step and attempt, the diagram
    again with what happened, and a summary.
    """

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._style = Style(self._stream)
        self._run: tuple[Workflow, Progress] | None = None

    def __call__(self, event: Event) -> None:
        if event.kind == "run_started":
            self._start(event.data["workflow"], event.run_id)
        elif self._run and event.kind == "run_finished":
            self._finish(self._run[0], event.data["result"])
        elif self._run:
            self._run[1](event)

    def _start(self, workflow: Workflow, run_id: str) -> None:
        self._run = workflow, Progress(workflow, self._say, self._style)
        banner = [_RULE, heading(workflow.name, run_id, self._style), one_line(workflow.description), _RULE]
        self._say(paragraphs("\n".join(filter(None, banner)), diagram(workflow)) + "\n")

    def _finish(self, workflow: Workflow, result: RunResult) -> None:
        variables = one_line(f"Variables set: {', '.join(result.variables) or 'none'}")
        closing = f"{_RULE}\n{summary(result, self._style)}\n\n{variables}\n{_RULE}"
        self._say("\n" + paragraphs(diagram(workflow, result), closing))

    def _say(self, line: str) -> None:
        write_line(self._stream, line)


def diagram(workflow: Workflow, result: RunResult | None = None) -> str:
    """The diagram before or after a run, fenced so that it can be pasted into Markdown."""
    fenced = printable(draw_workflow(workflow, result).markdown)
    return f"{'Before' if result is None else 'After'} the run:\n\n{fenced}"
