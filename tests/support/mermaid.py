"""Reads a diagram back with the real Mermaid parser. One node process serves a whole test run.

chart = read_mermaid(text)
assert ("fetch", "explain") in chart.links("dotted")
"""

import atexit
import json
import shutil
import subprocess
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

NODE_FOLDER = Path(__file__).parents[1] / "node"


class Flowchart:
    """A node is known by the first line of its label, and a subgraph by that of its first node."""

    def __init__(self, nodes, edges, subgraphs):
        self.nodes, self.edges, self.subgraphs = nodes, edges, subgraphs
        self._names = {node.id: node.lines[0] if node.lines else "" for node in nodes}
        order = {node.id: position for position, node in enumerate(nodes)}
        for subgraph in subgraphs:
            first = min(subgraph.members, key=order.__getitem__)
            order[subgraph.id], self._names[subgraph.id] = order[first], self._names[first]

    def __getitem__(self, name):
        (node,) = (node for node in self.nodes if self._names[node.id] == name)
        return node

    @property
    def names(self):
        return [self._names[node.id] for node in self.nodes]

    def links(self, stroke=None, *, labelled=None):
        """The (source, target) of each edge, or of those that are "normal", "dotted" or "thick"."""
        return [
            (self._names[edge.start], self._names[edge.end])
            for edge in self.edges
            if stroke in (None, edge.stroke) and (labelled is None or labelled in edge.lines)
        ]

    def subgraph(self, name):
        """The title of the subgraph that this node heads, and the names of the others directly in it."""
        (found,) = (each for each in self.subgraphs if each.title and self._names[each.id] == name)
        return found.title, {self._names[member] for member in found.members} - {name}

    def with_class(self, style):
        return [self._names[node.id] for node in self.nodes if style in node.classes]


def read_mermaid(text):
    """Fails the test if Mermaid refuses the text or it is past a default limit, and skips it without node."""
    if not (shutil.which("node") and (NODE_FOLDER / "node_modules" / "mermaid").is_dir()):
        pytest.skip("needs node, and `npm install` in tests/node")
    assert len(text.encode("utf-16-le")) // 2 <= 50_000
    reader = _reader()
    print(json.dumps(text), file=reader.stdin, flush=True)
    answer = json.loads(reader.stdout.readline(), object_hook=lambda fields: SimpleNamespace(**fields))
    assert not hasattr(answer, "error"), f"{answer.error}\n{text}"
    return Flowchart(**vars(answer))


@cache
def _reader():
    process = subprocess.Popen(
        ["node", NODE_FOLDER / "read_mermaid.mjs"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    atexit.register(process.communicate)
    return process
