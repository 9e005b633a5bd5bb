"""`include`: lays a workflow's document over those of the files that it shares with others.

The merge is of nodes, which know their own file, so every later problem points at the line where the value stands.
"""

import os
from collections.abc import Mapping
from typing import Any

from .diagnostics import Diagnostic, Source, WorkflowError, suggest
from .document import Node, format_of, parse_document, read_source
from .expressions.parser import expressions_in
from .keys import BUDGET_KEYS, SHARED_FILE_KEYS, SHARED_KEYS, SUFFIXES, WORKFLOW_KEYS, Key
from .reader import Reader
from .values import describe

MAX_DEPTH = 50
_FIXED_TEXT = "the path is fixed text, relative to this file's folder"


class Includes(Reader):
    """Reads each file once. A file wins over those that it includes, and a later one over an earlier."""

    def __init__(self, texts: Mapping[str, str], problems: list[Diagnostic]) -> None:
        super().__init__(problems)
        self.sources: dict[str, Source] = {}
        self._texts = texts
        self._documents: list[Node] = []

    def merged_into(self, root: Node, path: str) -> Node:
        self._follow(root, {path: root.at.source.name})
        merged = dict(root.value)
        for name in SHARED_KEYS:
            if nodes := [each.value[name] for each in (*self._documents, root) if name in each.value]:
                merged[name] = self._merged(name, nodes, WORKFLOW_KEYS[name])
        return root.holding(merged)

    def _follow(self, document: Node, chain: dict[str, str]) -> None:
        """`chain` has the path and name of each file that led here, this one last."""
        listed = document.value.get("include")
        folder, shown_folder = map(os.path.dirname, next(reversed(chain.items())))
        for node in () if listed is None else listed.value if type(listed.value) is list else [listed]:
            if type(node.value) is not str:
                if node.value is not None:
                    self.report(node.at, "wrong-type", f'"include" takes names of files, not {describe(node.value)}')
                continue
            path, name = (os.path.normpath(os.path.join(each, node.value)) for each in (folder, shown_folder))
            if path in chain:
                circle = " → ".join([*list(chain.values())[list(chain).index(path) :], name])
                self.report(node.at, "file", f"these files include each other: {circle}", "remove one `include`")
            elif len(chain) > MAX_DEPTH:
                self.report(node.at, "limit", f"files include each other more than {MAX_DEPTH} deep")
            elif path not in self.sources and (shared := self._load(node, path, name)):
                self._follow(shared, chain | {path: name})
                self._documents.append(shared)

    def _load(self, named: Node, path: str, name: str) -> Node | None:
        if "${" in named.value or not name.lower().endswith(SUFFIXES):
            self.report(named.at, "file", f"`include` names a file that ends in {', '.join(SUFFIXES)}", _FIXED_TEXT)
            return None
        try:
            source = Source(name, self._texts[path]) if path in self._texts else read_source(path, name)
            self.sources[path] = source
            document = parse_document(source, format_of(path), self.problems)
        except WorkflowError as error:
            self.problems += [
                each if each.at.line else Diagnostic(named.at, "file", f"{name}: {each.message}", _FIXED_TEXT)
                for each in error.diagnostics
            ]
            return None
        if type(document.value) is not dict:
            if document.value is not None:
                message = f"an included file must be a map of keys, not {describe(document.value)}"
                self.report(document.at, "wrong-type", message)
            return None
        for key, node in document.value.items():
            if key not in SHARED_FILE_KEYS and not str(key).startswith("x-"):
                self.report(node.key_at, "unknown-key", f'an included file has no key "{key}"', _hint(key))
        return document

    def _merged(self, name: str, nodes: list[Node], key: Key) -> Node:
        """Maps merge name by name, and so do the `prices` in one. Any other value is replaced whole."""
        layers: dict[Any, list[Node]] = {}
        for node in nodes:
            if type(node.value) is dict:
                for inner, child in node.value.items():
                    layers.setdefault(inner, []).append(child)
            elif node.value is not None:
                self.report(node.at, "wrong-type", f'"{name}" must be a map, not {describe(node.value)}')
        entries = {inner: children[-1] for inner, children in layers.items()}
        if key.keys is BUDGET_KEYS and "prices" in layers:
            entries["prices"] = self._merged("prices", layers["prices"], BUDGET_KEYS["prices"])
        return nodes[-1].holding(entries)


def in_reading_order(variables: dict[str, Any]) -> dict[str, Any]:
    """Each variable after those that it reads, since one that replaces a shared variable takes that one's place."""
    ordered, seen, pending = dict[str, Any](), set[str](), list(reversed(variables))
    while pending:
        if (name := pending[-1]) in seen:
            ordered[pending.pop()] = variables[name]
        else:
            seen.add(name)
            reads = (path[0] for each in expressions_in(variables[name]) for path in each.reads)
            pending += [read for read in reads if read in variables and read not in seen]
    return ordered


def _hint(key: object) -> str:
    if key in BUDGET_KEYS:
        return "put it under `budget`"
    if key == "steps":
        return "to share steps, call their file from a step, with `workflow:`"
    return suggest(key, SHARED_KEYS, "keys that can be shared")
