"""Mermaid flowcharts of a workflow, of a run, of a change and of what tests leave out.

Every diagram is made the same way: `chart` lays a workflow out as boxes and links, `marks` or `diff`
annotates them, and `mermaid` writes them, having `folding` shrink what Mermaid would refuse.
"""

from collections.abc import Collection, Mapping
from typing import Any

from tejun.engine.result import RunResult
from tejun.language import WorkflowLike
from tejun.tasks.loading import load_without_tasks

from .chart import chart_of
from .diff import mark_changes
from .marks import mark_context, mark_run, mark_untested
from .mermaid import Diagram, render

__all__ = ["Diagram", "WorkflowVisualizer", "draw_coverage", "draw_diff", "draw_workflow"]


def draw_workflow(workflow: WorkflowLike, context: Mapping[str, Any] | None = None) -> Diagram:
    """Draw a workflow and, given a `RunResult` or a plain dict of its variables, how a run of it went."""
    chart = chart_of(load_without_tasks(workflow))
    if isinstance(context, RunResult):
        mark_run(chart, context)
    elif context:
        mark_context(chart, context)
    return render(chart)


def draw_diff(old: WorkflowLike | None, new: WorkflowLike) -> Diagram:
    """Draw `new` with the steps and edges added, removed and changed since `old` (None for a new file)."""
    chart = chart_of(load_without_tasks(new))
    mark_changes(None if old is None else chart_of(load_without_tasks(old)), chart)
    return render(chart)


def draw_coverage(
    workflow: WorkflowLike,
    untested_steps: Collection[str],
    untested_edges: Collection[tuple[str, str, str | None]],
) -> Diagram:
    """Draw a workflow with what no test reaches.

    A step inside a sub-workflow is named `parent/child`. An edge is its step's name, then the `kind` and
    `target` of its `Edge`.
    """
    chart = chart_of(load_without_tasks(workflow))
    mark_untested(chart, set(untested_steps), set(untested_edges))
    return render(chart)


class WorkflowVisualizer:
    """Turns a workflow (a path, a dict or a loaded `Workflow`) into a Mermaid flowchart."""

    @staticmethod
    def generate_mermaid(workflow_path: WorkflowLike, context: Mapping[str, Any] | None = None) -> str:
        """The flowchart's text. With a run's result as `context`, it shows each status and the path taken."""
        return draw_workflow(workflow_path, context).text

    @staticmethod
    def print_to_console(workflow_path: WorkflowLike, context: Mapping[str, Any] | None = None) -> None:
        """Print the flowchart as a fenced block, ready to paste into Markdown."""
        print(draw_workflow(workflow_path, context).markdown)
