"""Which steps and edges of each workflow file the tests have reached."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tejun.engine.result import StepResult
from tejun.language import Workflow

from .step_paths import file_of

StepEdge = tuple[str, str, str | None]
"""A step's id, then the kind and target of an edge out of it."""


class Coverage(NamedTuple):
    """One file's steps and edges: how many it has, and those that no test reached."""

    workflow: Workflow
    steps: int
    edges: int
    untested_steps: list[str]
    untested_edges: list[StepEdge]

    def diagram(self) -> str:
        """A Mermaid flowchart with the untested parts marked, as a fenced block."""
        from tejun.diagram import draw_coverage

        return draw_coverage(self.workflow, self.untested_steps, self.untested_edges).markdown


def measure(runs: Iterable[tuple[Workflow, list[StepResult]]]) -> list[Coverage]:
    """A sub-workflow is counted once, whether its own tests or those of its callers reach it."""
    files: dict[str, Workflow] = {}
    steps: set[tuple[str, str]] = set()
    edges: set[tuple[str, StepEdge]] = set()
    for workflow, visits in runs:
        files |= workflow.files
        for visit in visits:
            path, step_id = file_of(workflow, visit.id).path, visit.id.rpartition("/")[2]
            if visit.attempts or visit.status not in ("skipped", "cancelled"):
                steps.add((path, step_id))
            edges.update((path, (step_id, *edge)) for edge in visit.edges)
    measured = []
    for path, file in files.items():
        possible = dict.fromkeys(_edges_of(file))
        untested_steps = [name for name in file.all_steps if (path, name) not in steps]
        untested_edges = [edge for edge in possible if (path, edge) not in edges]
        measured.append(Coverage(file, len(file.all_steps), len(possible), untested_steps, untested_edges))
    return measured


def _edges_of(workflow: Workflow) -> Iterator[StepEdge]:
    """A failure counts where `on_failure` is written, and the success of a `fail` only if it can be skipped."""
    nested = (steps for step in workflow.all_steps.values() for steps in step.lists)
    for steps in filter(None, [workflow.steps, *nested, workflow.cleanup]):
        for name, step in steps.steps.items():
            successes = () if step.always_fails else steps.success.get(name, ())
            failures = steps.failure.get(name, ()) if step.on_failure else ()
            yield from ((name, edge.kind, edge.target) for edge in (*successes, *failures))
