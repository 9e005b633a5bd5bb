"""`maybe-unset`: a value that is read on a path where nothing has set it."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from tejun.language import Diagnostic, Expression, Step, Workflow, to_json

from .flow import doubtful_reads
from .outline import Outline
from .paths import GAP, Search
from .reads import ERROR, Read

MAX_FINDINGS_PER_NAME = 20
MAX_PATH_SHOWN = 8


def check_unset(outline: Outline) -> Iterator[Diagnostic]:
    reads, facts = doubtful_reads(outline)
    search, counts, advice = Search(facts), Counter[object](), None
    for read in reads:
        if counts[read.subject] < MAX_FINDINGS_PER_NAME:
            notes = search.path_without(read.missing, read.point)
            if notes is not None:
                counts[read.subject] += 1
                advice = advice or _Advice(outline.workflow)
                yield advice.finding(read, notes)


class _Advice:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._setters: dict[object, list[Step]] = {}
        self._parents: dict[str, Step] = {}
        for step in workflow.all_steps.values():
            for subject in (*step.outputs.values(), ("outputs", step.id)):
                self._setters.setdefault(subject, []).append(step)
            self._parents |= {child: step for steps in step.lists for child in steps.steps}

    def finding(self, read: Read, notes: list[str]) -> Diagnostic:
        name = _written(read.path[:3] if read.path[0] == "steps" else read.path[:1])
        at = read.source.at if isinstance(read.source, Expression) else read.source
        last = read.step.id if read.step else "outputs" if notes else "the start"
        message = f'"{name}" is not set on the path {_shown([*notes, last])}'
        if notes == [GAP]:
            message = f'"{name}" may not be set here; it depends on too many conditions to follow'
        return Diagnostic(at, "maybe-unset", message, self._hint(read, name))

    def _hint(self, read: Read, name: str) -> str:
        if not isinstance(read.source, Expression):
            return f'set "{name}" on every path through the block'
        fallback = f'write default({_written(read.path)}, "")'
        if read.subject == ERROR:
            return f"it is set only once a step has failed; {fallback}"
        setters = self._setters.get(read.subject, [])
        if not setters:
            return f"move it above this one in `variables`, or {fallback}"
        if structural := self._out_of_sight(setters[0], read.step) if len(setters) == 1 else "":
            return structural
        first = setters[0]
        declare = f"give it a first value in `variables`, or {fallback}" if type(read.subject) is str else fallback
        if read.step and all(setter.at.line >= read.step.at.line for setter in setters):
            return f'"{first.id}" (line {first.at.line}) sets it, but only afterwards; {declare}'
        guard = f'`if: {_written(("steps", first.id, "status"))} == "succeeded"`'
        if len(setters) > 1:
            names = ", ".join(f'"{setter.id}"' for setter in setters[:5])
            return f"it is set by {names}; {declare}"
        options = f"{fallback}, or guard the step with {guard}" if read.step else fallback
        return f'it is set only when "{first.id}" (line {first.at.line}) succeeds; {options}'

    def _out_of_sight(self, setter: Step, reader: Step | None) -> str:
        """The fix, if no path at all could carry the value from `setter` to `reader`."""
        ours = self._ancestry(reader) if reader else []
        theirs = self._ancestry(setter)
        ids = [step.id for step in ours]
        for depth, block in enumerate(theirs[:-1]):
            if block.id not in ids and block.foreach is not None:
                return f'it is set inside the `foreach` of "{block.id}"; collect it with that step\'s `outputs`'
            if block.id in ids[:-1] and block.kind == "parallel" and block.body:
                source, branch = theirs[depth + 1].id, ids[depth + 1]
                if source != branch and source not in block.body.upstream[branch]:
                    return f'the branch "{source}" sets it meanwhile; add `needs: [{source}]` to "{branch}"'
        return ""

    def _ancestry(self, step: Step) -> list[Step]:
        return [*self._ancestry(self._parents[step.id]), step] if step.id in self._parents else [step]


def _written(path: tuple[object, ...]) -> str:
    keys = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{to_json(key)}]" for key in path[1:])
    return f"{path[0]}{''.join(keys)}"


def _shown(notes: list[str]) -> str:
    """A long path keeps its ends and its last few turns, which are the notes with brackets."""
    if len(notes) > MAX_PATH_SHOWN:
        turns = [n for n, note in enumerate(notes) if note.endswith(")")]
        kept = {0, *turns[:2], *turns[-4:], len(notes) - 2, len(notes) - 1}
        notes = [note if n in kept else GAP for n, note in enumerate(notes)]
    runs = ([GAP] if note == GAP else run for note, run in groupby(notes))
    return " -> ".join(note for run in runs for note in run)
