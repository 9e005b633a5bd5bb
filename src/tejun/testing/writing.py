"""Values as YAML that reads well in a diff, and that our own reader gives back unchanged."""

import json
import re
from typing import Any

import yaml

from tejun.storage.codec import TAG, encode
from tejun.tasks.secrets import Secrets

SHARED_FROM = 300
"""A text this long is written once, and referred to by an alias wherever it comes again."""


def to_yaml(document: dict[str, Any]) -> str:
    plain = _shared(encode(document, Secrets(), lossy=True), {})
    return yaml.dump(plain, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=110)


def _shared(value: Any, texts: dict[str, str]) -> Any:
    """Equal texts as one object, which is how PyYAML knows where to write an alias."""
    if isinstance(value, dict):
        return {key: _shared(each, texts) for key, each in value.items()}
    if isinstance(value, list):
        return [_shared(each, texts) for each in value]
    if isinstance(value, float) and re.search(r"e.\d{3}", repr(value)):
        return {TAG: ["number", repr(value)]}  # Bare, it would be read as text, like a commit's hash.
    return texts.setdefault(value, value) if isinstance(value, str) else value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return not (isinstance(data, str) and len(data) >= SHARED_FROM)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML quotes by the rules of YAML 1.1, which lacks numbers such as 1e3 and 0o17.
        style = "|" if "\n" in text else None
        if re.search(r"\A[-+.\d][-+.\w]*\Z|\A[^\S\n ]|[\x85\u2028\u2029]", text):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_elements(self, elements: list[Any]) -> yaml.SequenceNode:
        is_words = all(
            not isinstance(each, dict | list) and len(json.dumps(each)) <= 40 and "\n" not in str(each)
            for each in elements
        )
        return self.represent_sequence("tag:yaml.org,2002:seq", elements, flow_style=is_words)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_elements)
