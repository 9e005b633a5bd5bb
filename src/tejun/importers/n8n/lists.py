"""The nodes that divide, join, reshape or hold up a list of items."""

from typing import Any

from tejun.importers.names import Names
from tejun.importers.text import escape

from .conditions import condition_block, old_conditions, old_test, old_value
from .export import MAX_PORTS, Unsupported
from .order import batch_output
from .scripts import script_inputs
from .stage import Stage, path_of
from .terms import PRODUCT, Term, as_number, compared, constant, operation

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}


def pass_on(stage: Stage) -> None:
    stage.assign(stage.input.written)
    stage.outputs[0] = stage.input._replace(code=stage.id)


def wait(stage: Stage) -> None:
    stage.settings.choice("resume", "timeInterval")
    stage.references.first_only = True
    amount, unit = (1, "hours") if stage.node.version < 1.1 else (5, "seconds")
    factor = _SECONDS[stage.settings.choice("unit", unit, *_SECONDS)]
    seconds = stage.read("amount", amount)
    if seconds.is_constant and seconds.type == "number":
        seconds = constant(seconds.value * factor)
    elif factor > 1:
        seconds = operation(as_number(seconds), "*", constant(factor), PRODUCT, "number")
    stage.add("sleep", {"seconds": seconds.written()}, {}, if_=stage.input.code)
    stage.outputs[0] = stage.input


def stop(stage: Stage) -> None:
    stage.references.first_only = True
    is_text = stage.settings.choice("errorType", "errorMessage", "errorObject") == "errorMessage"
    message = stage.read("errorMessage" if is_text else "errorObject")
    stage.add("fail", {"message": message.written()}, {}, if_=stage.input.code)


def _condition(stage: Stage) -> Term:
    if stage.node.version >= 2:
        return condition_block(stage, stage.settings)
    if stage.node.kind == "filter":
        return old_conditions(stage, stage.settings.choice("combineConditions", "AND", "OR").lower())
    return old_conditions(stage, "and" if stage.settings.choice("combineOperation", "all", "any") == "all" else "or")


def filter_items(stage: Stage) -> None:
    if any(link.output for link in stage.node.outgoing) and stage.node.on_error != "output":
        return branch(stage)
    stage.assign(stage.for_each(Term("item"), _condition(stage)))
    return stage.gives_some()


def branch(stage: Stage) -> None:
    _route(stage, [("match", _condition(stage), 0)], 1, {0: "true", 1: "false"})


def switch(stage: Stage) -> None:
    settings, version = stage.settings, stage.node.version
    rules: list[tuple[str, Term, int]]
    rest = None
    if settings.choice("mode", "rules", "expression") == "expression":
        chosen = as_number(stage.read("output", 0)).or_else()
        count = min(settings.fixed("numberOutputs" if version >= 3 else "outputsAmount", 4), MAX_PORTS)
        rules = [("", compared(chosen, "==", constant(number)), number) for number in range(int(count))]
        stage.differs("An item whose number names no output is dropped, where n8n fails.")
    elif version >= 3:
        rows = settings.rows("rules.values")
        rules = [(row.fixed("outputKey", ""), condition_block(stage, row), n) for n, row in enumerate(rows)]
        fallback = settings.fixed("options.fallbackOutput", "none")
        rest = len(rows) if fallback == "extra" else int(fallback) if fallback.isdecimal() else None
        settings.ignore("options.renameFallbackOutput")
    else:
        kind = settings.choice("dataType", "number", "string", "boolean", "dateTime")
        value = old_value(stage, kind, settings, "value1")
        rules = [
            (
                row.fixed("outputKey", ""),
                old_test(stage, kind, value, row),
                n if version >= 2 else row.fixed("output", 0),
            )
            for n, row in enumerate(settings.rows("rules.rules"))
        ]
        rest = settings.fixed("fallbackOutput", -1)
    names = Names(["rest"])
    rules = [
        (names.claim(label or f"case {n + 1}", "case"), test, output) for n, (label, test, output) in enumerate(rules)
    ]
    _route(stage, rules, rest, {})


def _route(stage: Stage, rules: list[tuple[str, Term, int]], rest: int | None, labels: dict[int, str]) -> None:
    """Each rule has a name, a test and the output that it feeds, which several may share."""
    inputs: dict[str, Any] = {"items": stage.input.written}
    inputs["when"] = {name: stage.for_each(test) for name, test, _ in rules}
    targets = {name: output for name, _, output in rules}
    if shared := next((name for name, output in targets.items() if output == rest), None):
        inputs["otherwise"] = shared
    elif rest is not None:
        targets["rest"] = rest
    if stage.settings.fixed("options.allMatchingOutputs", False):
        inputs["every_match"] = True
    wanted = {0, *(link.output for link in stage.node.outgoing)}
    outputs = {name: stage.name(labels.get(output, name)) for name, output in targets.items() if output in wanted}
    feeds: dict[int, list[str]] = {}
    for name, variable in outputs.items():
        feeds.setdefault(targets[name], []).append(variable)
    stage.add("items.route", inputs, outputs)
    for output, variables in feeds.items():
        stage.gives_some(" + ".join(variables), output)
        if len(variables) > 1:
            stage.differs("Where several rules feed one output, its items come rule by rule.")


def limit(stage: Stage) -> None:
    stage.references.first_only = True
    count = stage.read("maxItems", 1)
    size = count.code if type(count.value) is int else f"int({count.or_else(0).code})"
    from_end = stage.settings.choice("keep", "firstItems", "lastItems") == "lastItems"
    stage.assign(f"${{{stage.input.atom}[{f'-{size}:' if from_end else f':{size}'}]}}")
    stage.gives_some()
    if count.value == 1:
        stage.outputs[0] = stage.outputs[0]._replace(single=True)


def batches_of(stage: Stage) -> tuple[str, bool]:
    """The expression that lists the batches of a splitInBatches node, and whether each is a single item."""
    stage.references.first_only = True
    count, items = stage.read("batchSize", 1 if stage.node.version >= 3 else 10), stage.input
    if count.value == 1:
        return f"[[item] for item in {items.code}]", True
    size = count.code if type(count.value) is int else f"int({count.or_else(1).code})"
    return f"[{items.atom}[at_:at_ + {size}] for at_ in range(0, len({items.code}), {size})]", False


def first_batch(stage: Stage) -> None:
    """A splitInBatches node that is not the head of a loop of its own."""
    if (loop := stage.flow.block.loop) and not loop.batched:
        raise Unsupported("its loop can be entered or left in a way that `foreach` cannot follow")
    stage.assign(f"${{flatten({batches_of(stage)[0]}[:1])}}")
    stage.gives_some(output=batch_output(stage.node))
    stage.differs("Nothing leads back to it, so only the first batch goes on, as in n8n.")


def _paths(stage: Stage, names: list[str]) -> list[str]:
    if not any(names):
        raise Unsupported("it names no field")
    dots_nest = not stage.settings.fixed("options.disableDotNotation", False)
    return [escape(path_of(name, dots_nest)) for name in names]


def sort(stage: Stage) -> None:
    settings = stage.settings
    kind = settings.choice("type", "simple", "code", "random")
    if kind == "simple":
        rows = settings.rows("sortFieldsUi.sortField")
        paths = _paths(stage, [row.fixed("fieldName", "") for row in rows])
        orders = [row.choice("order", "ascending", "descending") for row in rows]
        stage.transform("items.sort", by=dict(zip(paths, orders, strict=True)))
    else:
        code = (
            settings.fixed("code", "")
            if kind == "code"
            else "return (a.rank ??= Math.random()) - (b.rank ??= Math.random());"
        )
        stage.add("javascript", script_inputs(stage, "sortBy", code), {"items": stage.id})
    stage.gives_some()


def split_out(stage: Stage) -> None:
    settings = stage.settings
    fields = [name.removeprefix("$json.") for name in settings.names("fieldToSplitOut")]
    if "$binary" in fields:
        raise Unsupported("it splits binary data")
    inputs: dict[str, Any] = {"fields": _paths(stage, fields)}
    if into := settings.names("options.destinationFieldName"):
        inputs["into"] = escape(into)
    include = settings.choice("include", "noOtherFields", "allOtherFields", "selectedOtherFields")
    if include != "noOtherFields":
        inputs["keep"] = include == "allOtherFields" or _paths(stage, settings.names("fieldsToInclude"))
    stage.transform("items.split", **inputs)
    stage.gives()


def aggregate(stage: Stage) -> None:
    settings = stage.settings
    if settings.get("options.groupByFields"):
        raise Unsupported("it groups by fields")
    inputs: dict[str, Any]
    if settings.choice("aggregate", "aggregateIndividualFields", "aggregateAllItemData") == "aggregateAllItemData":
        known = {settings.fixed("destinationFieldName", "data"): "array"}
        inputs = {"into": escape(next(iter(known)))}
        include = settings.choice("include", "allFields", "specifiedFields", "allFieldsExcept")
        if include != "allFields":
            key, path = ("keep", "fieldsToInclude") if include == "specifiedFields" else ("drop", "fieldsToExclude")
            inputs[key] = escape(settings.names(path))
    else:
        is_literal = settings.fixed("options.disableDotNotation", False)
        fields = {
            row.fixed("outputFieldName", "") or (source if is_literal else source.rpartition(".")[2]): source
            for row in settings.rows("fieldsToAggregate.fieldToAggregate")
            if (source := row.fixed("fieldToAggregate", ""))
        }
        known = {name: "array" for name in fields if name.isidentifier()}
        inputs = {"fields": dict(zip(_paths(stage, list(fields)), _paths(stage, list(fields.values())), strict=True))}
        switches = {"flatten": "options.mergeLists", "nulls": "options.keepMissing"}
        inputs |= {key: True for key, path in switches.items() if settings.fixed(path, False)}
    stage.transform("items.aggregate", **inputs)
    stage.gives(single=True, fields=known)


def item_lists(stage: Stage) -> None:
    """The node that n8n later divided into one for each operation."""
    operations = {
        "splitOutItems": split_out,
        "aggregateItems": aggregate,
        "concatenateItems": aggregate,
        "limit": limit,
        "sort": sort,
    }
    stage.settings.ignore("resource")
    operations[stage.settings.choice("operation", *operations)](stage)
