"""The set node, in its three generations."""

import re
from typing import Any

from tejun.language import convert

from ..text import escape
from .export import Unsupported
from .flow import Stream
from .stage import Stage, path_of
from .terms import Term, constant

_OLD_DEFAULTS = {"boolean": False, "number": 0, "string": ""}
_TYPES = ("string", "number", "boolean", "array", "object")


def set_fields(stage: Stage) -> None:
    settings = stage.settings
    settings.ignore("options.includeBinary", "options.stripBinary")
    dots_nest = settings.fixed("options.dotNotation", True)
    inputs = _kept(stage, dots_nest)
    fields, types = _new_fields(stage, dots_nest)
    if isinstance(fields, Term):
        inputs["fields"], known = fields.written(), {}
    else:
        inputs["fields"] = {path: term.written() for path, term in fields.items()}
        known = {
            path: "any" if term.optional or path in types else term.type
            for path, term in fields.items()
            if not re.search(r"[.\[]", path)
        }
    is_plain = inputs.get("keep") == [] and not isinstance(fields, Term) and len(known) == len(fields)
    if "keep" not in inputs and "drop" not in inputs:
        known = dict.fromkeys(stage.input.fields or {}, "any") | known
    if is_plain and not types and not stage.carries:
        module, inputs = "set", {"item": inputs["fields"]}
    else:
        module, inputs = "items.set", {"item": "${item}", **inputs} | ({"types": types} if types else {})
    if settings.fixed("options.ignoreConversionErrors", False) and types:
        inputs["strict"] = False
    if stage.node.on_error:
        results = stage.name("results")
        stage.collect(
            stage.add(module, inputs, {"item": results}, foreach=stage.input.written), results=f"${{{results}}}"
        )
        stage.one_for_each(known)
        stage.outputs[0] = stage.outputs[0]._replace(marked=stage.input.marked)
    else:
        stage.add(module, inputs, {"item": stage.id}, foreach=stage.input.written)
        marked = stage.input.marked and module != "set"
        stage.outputs[0] = Stream(stage.id, stage.input.single, known, stage.input.row, marked)


def _kept(stage: Stage, dots_nest: bool) -> dict[str, Any]:
    settings, version = stage.settings, stage.node.version
    if version < 3:
        return {"keep": []} if settings.fixed("keepOnlySet", False) else {}
    include = settings.choice("include", "all", "none", "selected", "except")
    if include == "none" or (version >= 3.3 and not settings.fixed("includeOtherFields", False)):
        return {"keep": []}
    if include == "all":
        return {}
    key, path = ("keep", "includeFields") if include == "selected" else ("drop", "excludeFields")
    return {key: [escape(path_of(name, dots_nest)) for name in settings.names(path)]}


def _new_fields(stage: Stage, dots_nest: bool) -> tuple[dict[str, Term] | Term, dict[str, str]]:
    """The fields by their paths, or one term for all of them; and the types that some must be converted to."""
    settings, version = stage.settings, stage.node.version
    rows: list[tuple[str, str, Any]]
    if version < 3:
        rows = [
            (row.fixed("name", "propertyName"), "", row.get("value", default))
            for kind, default in _OLD_DEFAULTS.items()
            for row in settings.rows(f"values.{kind}")
        ]
    elif settings.choice("mode", "manual", "raw") == "raw":
        whole = stage.json(settings.get("jsonOutput", '{"my_field_1": "value", "my_field_2": 1}'), "jsonOutput")
        entries = {key: constant(each) for key, each in whole.value.items()} if isinstance(whole.value, dict) else None
        entries = whole.shape if isinstance(whole.shape, dict) else entries
        return whole if entries is None else {path_of(key, dots_nest): each for key, each in entries.items()}, {}
    elif version < 3.3:
        rows = [
            (row.fixed("name", ""), key.removesuffix("Value"), row.get(key, "true" if key == "booleanValue" else ""))
            for row in settings.rows("fields.values")
            for key in [row.fixed("type", "stringValue")]
        ]
    else:
        rows = [
            (row.fixed("name", ""), row.fixed("type", "string"), row.get("value", ""))
            for row in settings.rows("assignments.assignments")
        ]
    fields, types = {}, {}
    for name, kind, value in rows:
        if kind and kind not in _TYPES:
            raise Unsupported(f"it sets a field of the type `{kind}`")
        path = path_of(name, dots_nest)
        fields[path] = _converted(stage, value, name, kind)
        if kind not in ("", fields[path].type) and fields[path].value is not None:
            types[path] = kind
    return fields, types


def _converted(stage: Stage, value: Any, name: str, kind: str) -> Term:
    """The value, already of its type where that can be settled now."""
    if kind in ("array", "object") and isinstance(value, str) and re.match(r"=?\s*(\[|\{(?!\{))", value):
        return stage.structured(value, name) or stage.term(value, name)
    term = stage.term(value, name)
    try:
        return constant(convert(term.value, kind)) if kind and term.is_constant else term
    except ValueError:
        return term
