"""YAML and JSON text to values that know their line and column.

We build the tree from parser events ourselves. That gives YAML 1.2 scalars, and lets us refuse deep
nesting and runaway aliases before they cost anything.
"""

import json
import re
from typing import Any, Literal

import yaml

from .diagnostics import Diagnostic, Position, Source, WorkflowError
from .slips import MAX_NESTING, WIDE_SPACES, explain_json_slip, explain_yaml_slip, too_deep

Format = Literal["yaml", "json"]

MAX_FILE_BYTES = 32 * 1024 * 1024
MAX_ALIASED_VALUES = 500_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,999})|0x[0-9a-fA-F]{1,999}|0o[0-7]{1,999}")
_FLOAT = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*|(?=[eE]))|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_JSON_TOKEN = r'"(?:[^"\\]|\\.)*+"|[^\s,:\[\]{}"]+|[\[\]{}\n]'


class Node:
    """A value with its position: a scalar, a list of nodes, or a map from keys to nodes.

    `raw` is the text of a scalar written without quotes, and `key_at` the position of the key that a
    map holds this node under.
    """

    __slots__ = ("at", "key_at", "raw", "value")

    def __init__(self, value: Any, at: Position, raw: str | None = None) -> None:
        self.value = value
        self.at = self.key_at = at
        self.raw = raw

    def plain(self) -> Any:
        """The value without positions."""
        if type(self.value) is dict:
            return {key: node.plain() for key, node in self.value.items()}
        if type(self.value) is list:
            return [node.plain() for node in self.value]
        return self.value

    def find(self, *keys: object) -> "Node":
        """The node under these keys, or the deepest one on the way there."""
        node = self
        for key in keys:
            if type(node.value) is not dict or key not in node.value:
                break
            node = node.value[key]
        return node


def read_source(path: str, name: str | None = None) -> Source:
    """Read a UTF-8 or UTF-16 file, to be called `name` in messages."""
    name = name or path
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise _refusal(Position(Source(name)), f"cannot read this file: {reason}", rule="file") from None
    if len(content) > MAX_FILE_BYTES:
        message = f"the file is larger than the limit of {MAX_FILE_BYTES // 2**20} MB"
        raise _refusal(Position(Source(name)), message, "read large data with a `file.read` step", "limit")
    return decode(content, name)


def decode(content: bytes, name: str) -> Source:
    try:
        return Source(name, content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        at = Position(Source(name), content.count(b"\n", 0, error.start) + 1, 1)
        message = f"the file's encoding is not UTF-8 (byte 0x{error.object[error.start]:02x})"
        hint = "it may be Shift_JIS or Windows-1252; save it as UTF-8"
        raise _refusal(at, message, hint, "encoding") from None


def format_of(name: str) -> Format:
    return "json" if name.lower().endswith(".json") else "yaml"


def parse_data(content: bytes | str, format: Format, name: str = "<data>") -> Any:
    """Read YAML or JSON by the same rules as a workflow file, raising `WorkflowError` where it is bad."""
    source = decode(content, name) if isinstance(content, bytes) else Source(name, content.lstrip("\ufeff"))
    return _load_json(source) if format == "json" else parse_document(source, format).plain()


def parse_document(source: Source, format: Format, problems: list[Diagnostic] | None = None) -> Node:
    """Parse one document. Problems that leave it readable go to `problems`, if given, and are not raised."""
    builder = _Builder(source)
    (_feed_json if format == "json" else _feed_yaml)(source, builder)
    if problems is not None:
        problems += builder.problems
    elif builder.problems:
        raise WorkflowError(builder.problems)
    return builder.root


class _Builder:
    """Assembles nodes, given in document order, into a tree."""

    def __init__(self, source: Source) -> None:
        self.root = Node(None, Position(source, 1, 1))
        self.problems: list[Diagnostic] = []
        self._open: list[tuple[Node, list[Node], str | None, int]] = []
        self._children: list[Node] = []
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._size = self._aliased = 0

    def scalar(self, node: Node, anchor: str | None = None) -> None:
        self._children.append(node)
        self._size += 1
        if anchor:
            self._anchors[anchor] = node, 1 + len(str(node.value)) // 100, 0

    def open(self, node: Node, anchor: str | None = None) -> None:
        self._check_depth(1, node.at)
        self.scalar(node)
        self._open.append((node, self._children, anchor, self._size))
        self._children = []

    def close(self) -> None:
        node, siblings, anchor, size_before = self._open.pop()
        node.value = self._pair_up(self._children) if type(node.value) is dict else self._children
        self._children = siblings
        if anchor:
            self._anchors[anchor] = node, self._size - size_before + 1, _depth(node, {})

    def alias(self, anchor: str, at: Position) -> None:
        if anchor not in self._anchors:
            hint = "quote a text that starts with *"
            raise _refusal(at, f"no anchor &{anchor} is complete before this alias", hint)
        node, size, depth = self._anchors[anchor]
        self._size += size
        self._aliased += size
        self._check_depth(depth, at)
        if self._aliased > MAX_ALIASED_VALUES:
            message = f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise _refusal(at, message, rule="limit")
        self._children.append(Node(node.value, at, node.raw))

    def finish(self) -> None:
        documents = [node for node in self._children if node.raw != ""]
        if len(documents) > 1:
            raise _refusal(documents[1].at, "the file holds a second document", "remove the `---` above it")
        self.root = documents[0] if documents else self.root

    def _check_depth(self, more: int, at: Position) -> None:
        if len(self._open) + more > MAX_NESTING:
            raise WorkflowError([too_deep(at)])

    def _pair_up(self, nodes: list[Node]) -> dict[Any, Node]:
        entries: dict[Any, Node] = {}
        merged: dict[Any, Node] = {}
        for key, node in zip(nodes[::2], nodes[1::2], strict=True):
            node.key_at = key.at
            if type(key.value) in (dict, list):
                hint = "write ${name} for a value; quote a text that starts with { or ["
                raise _refusal(key.at, "a list or map stands where a key should be", hint)
            if key.raw == "<<":
                merged = self._to_merge(node) | merged
            elif key.value in entries:
                message = f'"{key.value}" is given twice, first on line {entries[key.value].key_at.line}'
                hint = "remove one; if this starts a new list entry, put `- ` before it"
                self.problems.append(Diagnostic(key.at, "duplicate-key", message, hint))
            else:
                entries[key.value] = node
        return merged | entries if merged else entries

    def _to_merge(self, node: Node) -> dict[Any, Node]:
        maps = node.value if type(node.value) is list else [node]
        if any(type(each.value) is not dict for each in maps):
            raise _refusal(node.at, "`<<` merges a map or a list of maps")
        return {key: value for each in reversed(maps) for key, value in each.value.items()}


def _depth(node: Node, known: dict[int, int]) -> int:
    if type(node.value) not in (dict, list):
        return 0
    if id(node.value) not in known:
        children = node.value.values() if type(node.value) is dict else node.value
        known[id(node.value)] = 1 + max((_depth(child, known) for child in children), default=0)
    return known[id(node.value)]


def _feed_yaml(source: Source, builder: _Builder) -> None:
    try:
        for event in iter(_LOADER(source.text).get_event, None):
            kind = type(event)
            if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                builder.close()
                continue
            at = Position(source, event.start_mark.line + 1, event.start_mark.column + 1)
            if kind is yaml.ScalarEvent:
                builder.scalar(_yaml_scalar(event, at), event.anchor)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                _check_tag(event.tag, at)
                builder.open(Node({} if kind is yaml.MappingStartEvent else [], at), event.anchor)
            elif kind is yaml.AliasEvent:
                builder.alias(event.anchor, at)
    except (yaml.YAMLError, ValueError) as error:
        raise WorkflowError([explain_yaml_slip(error, source)]) from None
    builder.finish()


def _yaml_scalar(event: Any, at: Position) -> Node:
    text = event.value
    if event.style or event.tag:
        _check_tag(event.tag, at)
        if not event.tag or event.tag.endswith("str"):
            return Node(text, at)
    if text in _WORDS:
        return Node(_WORDS[text], at, text)
    if text[0] in "0123456789+-.":
        if _INTEGER.fullmatch(text):
            return Node(int(text, 0), at, text)
        if _FLOAT.fullmatch(text):
            return Node(float(text), at, text)
    elif text[0] in WIDE_SPACES and not at.text[: at.column - 1].strip(" -"):
        raise _refusal(at, f"{WIDE_SPACES[text[0]]} is used as indentation", "indent with ordinary spaces")
    return Node(text, at, text)


def _check_tag(tag: str | None, at: Position) -> None:
    if tag and tag.removeprefix("tag:yaml.org,2002:") not in ("str", "int", "float", "bool", "map", "seq"):
        raise _refusal(at, f"the YAML tag {tag} is not supported", "quote a text that starts with !")


def _load_json(source: Source) -> Any:
    try:
        return json.loads(source.text)
    except ValueError as error:
        raise WorkflowError([explain_json_slip(error, source)]) from None
    except RecursionError:
        raise WorkflowError([too_deep(Position(source, 1, 1))]) from None


def _feed_json(source: Source, builder: _Builder) -> None:
    _load_json(source)  # Once the text is known to be valid, its tokens alone give the tree.
    line, line_start = 1, 0
    for token in re.finditer(_JSON_TOKEN, source.text):
        text = token[0]
        at = Position(source, line, token.start() - line_start + 1)
        if text == "\n":
            line, line_start = line + 1, token.end()
        elif text in "{[":
            builder.open(Node({} if text == "{" else [], at))
        elif text in "}]":
            builder.close()
        else:
            builder.scalar(Node(json.loads(text), at, None if text[0] == '"' else text))
    builder.finish()


def _refusal(at: Position, message: str, hint: str = "", rule: str = "syntax") -> WorkflowError:
    return WorkflowError([Diagnostic(at, rule, message, hint)])
