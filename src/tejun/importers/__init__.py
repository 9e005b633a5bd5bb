"""Converts the exports of other workflow tools. Nothing in an export is ever run.

Each format is a sub-package whose `convert(document)` returns a `Conversion`; the modules beside them are shared.
"""

import re
from importlib import import_module
from typing import Any

from tejun.language import Node, WorkflowError, describe, parse_data, parse_document, read_source

from .conversion import Conversion, ExportError

_NUMBER_ONLY_TO_US = r"^0o|^[-+]\.|^[-+]?\d+[eE]|\.\d*[eE]\d"


def convert_export(path: str) -> Conversion:
    """Read a Dify or n8n export and convert it, raising `WorkflowError` with the cause if that cannot be done."""
    source = read_source(path)
    is_json = source.text.lstrip().startswith(("{", "["))
    document = parse_data(source.text, "json", path) if is_json else _as_exported(parse_document(source, "yaml"))
    try:
        format, document = _recognise(document)
        conversion: Conversion = import_module(f"{__name__}.{format}").convert(document)
    except ExportError as error:
        raise WorkflowError(f"{path}: {error}") from None
    except RecursionError:
        raise WorkflowError(f"{path}: the workflow nests too deeply to convert") from None
    return conversion


def _as_exported(node: Node) -> Any:
    """Dify writes YAML 1.1, in which the texts 1e3 and -.5 need no quotes. To our own reader they are numbers."""
    if isinstance(node.value, dict):
        return {key: _as_exported(each) for key, each in node.value.items()}
    if isinstance(node.value, list):
        return [_as_exported(each) for each in node.value]
    return (
        node.raw if type(node.value) in (int, float) and re.search(_NUMBER_ONLY_TO_US, node.raw or "") else node.value
    )


def _recognise(document: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(document, list) and document and all(map(_is_n8n, document)):
        if len(document) > 1:
            hint = "export one at a time, as with `n8n export:workflow --all --separate`"
            raise ExportError(f"this file holds {len(document)} n8n workflows", hint)
        document = document[0]
    if _is_n8n(document):
        return "n8n", document
    if isinstance(document, dict) and (isinstance(document.get("app"), dict) or document.get("kind") == "app"):
        return "dify", document
    if isinstance(document, dict) and document.get("kind") == "rag_pipeline":
        raise ExportError("this is a Dify knowledge pipeline", "only Workflow and Chatflow apps can be imported")
    if isinstance(document, dict) and "steps" in document:
        raise ExportError("this is neither a Dify nor an n8n export; it looks like a tejun workflow already")
    found = "is empty" if document is None else f"holds {describe(document)}"
    if isinstance(document, dict):
        found = "has no `app`, as Dify's exports have, and no `nodes` with `connections`, as n8n's have"
    hint = "choose Export DSL in Dify, or Download in n8n"
    raise ExportError(f"this is neither a Dify nor an n8n export: it {found}", hint)


def _is_n8n(document: Any) -> bool:
    return isinstance(document, dict) and "nodes" in document and "edges" not in document
