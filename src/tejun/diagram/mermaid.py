"""Writes a chart as Mermaid text.

Mermaid reads many ids and labels as something else, often without complaint. So ids are generated, every
label is quoted, and whatever could be syntax in a label is written as a character code.
"""

import re
from typing import NamedTuple

from .chart import HEAD, Box, Link
from .folding import ever_smaller

# Mermaid's default limits, which a diagram cannot raise for itself.
MAX_EDGES = 500
MAX_CHARACTERS = 50_000
MAX_LINE = 80

_SHAPES = {
    "step": '["{}"]',
    "choice": '{{{{"{}"}}}}',
    "block": '[["{}"]]',
    "terminal": '(["{}"])',
    "fold": '[/"{}"/]',
}
# Each fill comes with its own text colour, and lines are mid-tones, so they read on a light or a dark page.
_GREEN = "fill:#d3f5db,stroke:#2a9147,color:#0b3a1a"
_RED = "fill:#ffdcdc,stroke:#e0434c,color:#66101a"
_AMBER = "fill:#fff1c2,stroke:#b98400,color:#4d3600"
_GREY = "fill:#e6e9ed,stroke:#7d8793,color:#2b323a"
_BOX_STYLES = {
    "succeeded": _GREEN,
    "failed": f"{_RED},stroke-width:3px",
    "running": "fill:#d8ebff,stroke:#2f81f7,color:#0a3069,stroke-width:3px",
    "waiting": f"{_AMBER},stroke-width:3px",
    "skipped": _GREY,
    "cancelled": _AMBER,
    "interrupted": f"{_AMBER},stroke-width:3px",
    "pending": "fill:transparent,stroke:#7d8793,stroke-dasharray:4 3",
    "untested": f"{_AMBER},stroke-width:3px",
    "added": _GREEN,
    "removed": f"{_RED},stroke-dasharray:4 3",
    "changed": _AMBER,
    "frame": "fill:transparent,stroke:#7d8793",
    "unseen": "fill:transparent,stroke:transparent",
}
_LINK_STYLES = {
    "taken": "stroke:#2a9147,stroke-width:4px",
    "failed": "stroke:#e0434c,stroke-width:4px",
    "untested": "stroke:#b98400,stroke-width:4px",
    "added": "stroke:#2a9147,stroke-width:3px",
    "removed": "stroke:#e0434c",
}

_SYNTAX = re.compile(
    r"""
    [^\w .\-\x80-\U0010ffff]           # ASCII punctuation
    | (?<![^\W_])[_.-] | [_.-](?![^\W_]) | (?<=www)\.  # Markdown's emphasis, lists and links
    | (?<=direction)[ ]                # `direction LR` anywhere makes the whole line vanish
    | [\ufb02\xb6]                     # Mermaid's private spelling of a character code
    """,
    re.VERBOSE,
)


class Diagram(NamedTuple):
    """Mermaid text, and the step (`parent/child` in a sub-workflow) that each node id stands for."""

    text: str
    steps: dict[str, str]

    @property
    def markdown(self) -> str:
        return f"```mermaid\n{self.text}\n```"


def render(chart: Box) -> Diagram:
    for candidate in ever_smaller(chart):
        if sum(len(box.links) for box in candidate.walk()) <= MAX_EDGES:
            diagram = _MermaidWriter().write(candidate)
            # JavaScript counts UTF-16 units, and a file adds a final newline.
            if len(diagram.text.encode("utf-16-le")) // 2 < MAX_CHARACTERS:
                break
    return diagram


class _MermaidWriter:
    def __init__(self) -> None:
        self.lines = ["flowchart TD"]
        self.steps: dict[str, str] = {}
        self.classes: dict[str, list[str]] = {}
        self.link_styles: dict[str, list[str]] = {}
        self.nodes = self.links = 0

    def write(self, chart: Box) -> Diagram:
        self._contents(chart, "    ")
        for style, ids in self.classes.items():
            self.lines += [f"    classDef {style} {_BOX_STYLES[style]}", f"    class {','.join(ids)} {style}"]
        for style, numbers in self.link_styles.items():
            self.lines.append(f"    linkStyle {','.join(numbers)} {_LINK_STYLES[style]}")
        return Diagram("\n".join(self.lines), self.steps)

    def _box(self, box: Box, indent: str) -> str:
        """Write a box, and return the id that links to it use."""
        if not box.frame:
            return self._contents(box, indent)
        frame = f"g{self.nodes}"
        self.classes.setdefault("frame", []).append(frame)
        self.lines += [f'{indent}subgraph {frame} ["{box.frame}"]', f"{indent}    direction TB"]
        self._contents(box, indent + "    ")
        self.lines.append(f"{indent}end")
        return frame

    def _contents(self, box: Box, indent: str) -> str:
        node = f"n{self.nodes}"
        self.nodes += 1
        self.lines.append(indent + node + _SHAPES[box.shape].format(_label(box.lines)))
        if box.name:
            self.steps[node] = box.name
        if box.style:
            self.classes.setdefault(box.style, []).append(node)
        ids = {HEAD: node} | {key: self._box(inner, indent) for key, inner in box.boxes.items()}
        if _jumps_back_past_a_frame(box):
            # The layout breaks cycles by a search from the last subgraph, and could put the end on top.
            self.classes.setdefault("unseen", []).append(f"top_{node}")
            self.lines += [f'{indent}subgraph top_{node} [" "]', f"{indent}    {node}", f"{indent}end"]
            ids[HEAD] = f"top_{node}"
        for link in box.links:
            self.lines.append(f"{indent}{ids[link.source]} {self._arrow(link)} {ids[link.target]}")
        return node

    def _arrow(self, link: Link) -> str:
        arrow = "==>" if link.style == "taken" else "-->"
        style, lines = link.style, [link.when]
        if link.kind == "failure":
            arrow = "-.->"
            style = "failed" if style == "taken" else style
            lines.insert(0, "✗ failed" if style == "failed" else "on failure")
        if style in ("untested", "added", "removed"):
            lines.append(style)
        if style:
            self.link_styles.setdefault(style, []).append(str(self.links))
        self.links += 1
        return f'{arrow}|"{_label(lines)}"|' if any(lines) else arrow


def _jumps_back_past_a_frame(box: Box) -> bool:
    order = {key: position for position, key in enumerate([HEAD, *box.boxes])}
    jumps_back = any(link.kind != "enter" and order[link.target] < order[link.source] for link in box.links)
    return jumps_back and any(inner.frame for inner in box.boxes.values())


def _label(lines: list[str]) -> str:
    return "<br/>".join(filter(None, map(_escape, lines))) or " "


def _escape(text: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if len(text) > MAX_LINE:
        text = text[: MAX_LINE - 1] + "…"
    # Mermaid finds `$$formulas$$` and `fa:fa-icons` even in character codes, so a word joiner parts them.
    text = re.sub(r"(?<=\$)(?=\$)|(?<=:)(?=fa-)", "\u2060", text)
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", text)
