"""Converts the exports of other workflow tools. Nothing in an export is ever run.

Each format is a sub-package whose `convert(document)` returns a `Conversion`; the modules beside them are shared.
"""

from importlib import import_module
from typing import Any

from tejun import WorkflowError, parse_data
from tejun.language import describe, read_source

from .conversion import Conversion, ExportError


def convert_export(path: str) -> Conversion:
    """Read a Dify or n8n export and convert it, raising `WorkflowError` with the cause if that cannot be done."""
    text = read_source(path).text
    document = parse_data(text, "json" if text.lstrip().startswith(("{", "[")) else "yaml", path)
    try:
        format, document = _recognise(document)
        conversion: Conversion = import_module(f"{__name__}.{format}").convert(document)
    except ExportError as error:
        raise WorkflowError(f"{path}: {error}") from None
    except RecursionError:
        raise WorkflowError(f"{path}: the workflow nests too deeply to convert") from None
    return conversion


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
    if isinstance(document, dict) and "steps" in document:
        raise ExportError("this is neither a Dify nor an n8n export; it looks like a tejun workflow already")
    found = "is empty" if document is None else f"holds {describe(document)}"
    if isinstance(document, dict):
        found = "has no `app`, as Dify's exports have, and no `nodes` with `connections`, as n8n's have"
    hint = "choose Export DSL in Dify, or Download in n8n"
    raise ExportError(f"this is neither a Dify nor an n8n export: it {found}", hint)


def _is_n8n(document: Any) -> bool:
    return isinstance(document, dict) and "nodes" in document and "edges" not in document
