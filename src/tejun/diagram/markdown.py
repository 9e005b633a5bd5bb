"""Diagrams kept in a Markdown page, each between two comments of which the first names its workflow."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tejun.language import Diagnostic, Position, Source, WorkflowError

from .mermaid import Diagram

OPENING, CLOSING = "<!-- tejun graph: {} -->", "<!-- /tejun graph -->"

_LINE = re.compile(r"[^\r\n]+|(?P<newline>\r\n?|\n)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_OPENING = re.compile(r" {0,3}<!-- *tejun graph: *(\S.*)--> *")


class _Region(NamedTuple):
    """What lies between a pair of comments."""

    file: str
    start: int
    end: int


def embedded_files(page: Source) -> list[str]:
    """The workflows that the page has diagrams of, relative to its folder."""
    return [region.file for region in _regions(page)]


def embed(page: Source, diagrams: Mapping[str, Diagram]) -> str:
    """The page's text with these workflows' diagrams replaced or, where it has none, added at the end."""
    newline = "\r\n" if "\r\n" in page.text else "\n"
    bodies = {file: f"\n{diagram.markdown}\n".replace("\n", newline) for file, diagram in diagrams.items()}
    regions = [region for region in _regions(page) if region.file in bodies]
    text, position = "", 0
    for region in regions:
        text += page.text[position : region.start] + bodies[region.file]
        position = region.end
    text += page.text[position:]
    for file in sorted(bodies.keys() - {region.file for region in regions}):
        while text and not text.endswith(newline * 2):
            text += newline
        text += OPENING.format(file) + bodies[file] + CLOSING + newline
    return text


def _regions(page: Source) -> Iterator[_Region]:
    opened: tuple[str, int, int] | None = None
    for number, line in _prose_lines(page):
        if opening := _OPENING.fullmatch(line[0]):
            if opened:
                break
            opened = posixpath.normpath(opening[1].strip()), line.end(), number
        elif opened and line[0].strip() == CLOSING:
            yield _Region(opened[0], opened[1], line.start())
            opened = None
    if opened:
        hint = f"add a line `{CLOSING}` where it ends"
        raise WorkflowError([Diagnostic(Position(page, opened[2], 1), "file", "this diagram has no end", hint)])


def _prose_lines(page: Source) -> Iterator[tuple[int, re.Match[str]]]:
    """The numbered lines outside code blocks, where a comment is only an example of one."""
    number, fence, fence_line = 1, "", 0
    for line in _LINE.finditer(page.text):
        found = _FENCE.match(line[0])
        if line["newline"]:
            number += 1
        elif fence:
            if found and found[1].startswith(fence) and line[0].strip() == found[1]:
                fence = ""
        elif found:
            fence, fence_line = found[1], number
        else:
            yield number, line
    if fence:
        message, hint = "this code block has no end", f"close it with a line `{fence}`"
        raise WorkflowError([Diagnostic(Position(page, fence_line, 1), "file", message, hint)])
