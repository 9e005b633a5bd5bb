"""The merge node."""

from typing import Any

from tejun.builtin.fields import segments
from tejun.importers.text import escape, member

from .export import MAX_PORTS, Unsupported
from .flow import Stream, assigning
from .stage import Stage, path_of

_JOINS = {"keepMatches": "inner", "keepEverything": "outer", "enrichInput1": "left", "enrichInput2": "right"}
_OLD_MODES = ("append", "keepKeyMatches", "mergeByIndex", "mergeByKey", "multiplex", "passThrough", "removeKeyMatches")


def merge(stage: Stage) -> None:
    settings, version = stage.settings, stage.node.version
    count = int(min(settings.fixed("numberInputs", 2), MAX_PORTS))
    sides = stage.inputs + [Stream()] * (max(count, 2) - len(stage.inputs))
    if version < 2:
        return _old(stage, sides)
    mode = settings.choice("mode", "append", "combine", "chooseBranch")
    if mode == "append":
        stage.assign(stage.input.written)
        stage.outputs[0] = stage.input._replace(code=stage.id)
        return None
    if mode == "chooseBranch":
        return _choose(stage, sides)
    ways = ("combineByFields", "combineByPosition", "combineAll")
    old_ways = ("mergeByFields", "mergeByPosition", "multiplex")
    way = settings.choice("combineBy", *ways) if version >= 3 else settings.choice("combinationMode", *old_ways)
    if way.endswith("Fields"):
        return _by_fields(stage, sides)
    unpaired = settings.fixed("options.includeUnpaired", False)
    join = ("outer" if unpaired else "inner") if way.endswith("Position") else "cross"
    inputs = {"join": join, **_clashes(stage, "right")}
    if join == "cross" and inputs["prefer"] == "left":
        sides, inputs["prefer"] = sides[1::-1], "right"  # n8n swaps the inputs, which shows in the order.
    elif join != "cross" and version < 3:
        inputs = _unchanged_if_alone(inputs, sides)
        if join == "inner":
            inputs["join"] = f'${{"inner" if {_both(sides)} else "outer"}}'
    return _join(stage, sides, inputs)


def _both(sides: list[Stream]) -> str:
    return f"{sides[0].code} and {sides[1].code}"


def _unchanged_if_alone(inputs: dict[str, Any], sides: list[Stream]) -> dict[str, Any]:
    """n8n passes one input on as it is if the other is empty, so its names get no suffix."""
    if inputs["prefer"] != "both":
        return inputs
    return inputs | {"prefer": f'${{"both" if {_both(sides)} else "right"}}'}


def _old(stage: Stage, sides: list[Stream]) -> None:
    settings = stage.settings
    mode = settings.choice("mode", *_OLD_MODES, "wait")
    if mode == "append":
        stage.assign(stage.input.written)
        stage.gives()
    elif mode == "wait":
        stage.assign(f"${{[{{}}] if {stage.input.code} else []}}")
        stage.gives(single=True)
    elif mode == "passThrough":
        chosen = sides[settings.choice("output", "input1", "input2") == "input2"]
        stage.assign(chosen.written)
        stage.outputs[0] = chosen._replace(code=stage.id)
    elif mode in ("mergeByIndex", "multiplex"):
        join = "cross" if mode == "multiplex" else settings.choice("join", "left", "inner", "outer")
        _join(stage, sides, {"join": join, "deep": False})
    else:
        inputs: dict[str, Any] = {
            "by": {settings.fixed("propertyName1", ""): escape(settings.fixed("propertyName2", ""))}
        }
        inputs["as_text"] = True
        if mode == "mergeByKey":
            prefer = "right" if settings.choice("overwrite", "always", "undefined") == "always" else "left"
            inputs |= {"join": "left", "prefer": prefer, "deep": False, "first_match": True}
            stage.differs("Items with no match come last, and of several matches the first is used, not the last.")
        _join(
            stage, sides, inputs, {"keepKeyMatches": "left_matched", "removeKeyMatches": "left_only"}.get(mode, "items")
        )


def _choose(stage: Stage, sides: list[Stream]) -> None:
    settings = stage.settings
    settings.choice("chooseBranchMode", "waitForAll", "waitForBoth")
    if stage.node.version >= 3:
        is_empty = settings.choice("output", "specifiedInput", "empty") == "empty"
        number = int(settings.fixed("useDataOfInput", 1))
    else:
        output = settings.choice("output", "input1", "input2", "empty")
        is_empty, number = output == "empty", 2 if output == "input2" else 1
    if not 1 <= number <= len(sides):
        raise Unsupported(f"it passes on input {number}, which it does not have")
    chosen = Stream("[{}]", single=True, row=object()) if is_empty else sides[number - 1]
    stage.assign(f"${{{chosen.code} if {_both(sides)} else []}}")
    stage.outputs[0] = chosen._replace(code=stage.id)


def _clashes(stage: Stage, prefer: str) -> dict[str, Any]:
    settings, path = stage.settings, "options.clashHandling.values"
    sides = {"preferLast": "right", "preferInput2": "right", "preferInput1": "left", "addSuffix": "both"}
    if settings.fixed(f"{path}.overrideEmpty", False):
        raise Unsupported("it lets empty values give way in a clash")
    inputs: dict[str, Any] = {"prefer": sides.get(settings.choice(f"{path}.resolveClash", "", *sides), prefer)}
    is_deep = settings.choice(f"{path}.mergeMode", "deepMerge", "shallowMerge") == "deepMerge"
    return inputs if is_deep else inputs | {"deep": False}


def _by_fields(stage: Stage, sides: list[Stream]) -> None:
    settings = stage.settings
    if stage.node.version >= 3 and not settings.fixed("advanced", False):
        pairs = [(name, name) for name in settings.names("fieldsToMatchString")]
    else:
        pairs = [(row.fixed("field1", ""), row.fixed("field2", "")) for row in settings.rows("mergeByFields.values")]
    if not pairs:
        raise Unsupported("it names no fields to match")
    dots_nest = not settings.fixed("options.disableDotNotation", False)
    inputs: dict[str, Any] = {"by": {path_of(one, dots_nest): escape(path_of(two, dots_nest)) for one, two in pairs}}
    if settings.fixed("options.fuzzyCompare", False):
        inputs["as_text"] = True
        stage.differs("Its fuzzy comparison matches values that are the same as text, and no others.")
    if settings.choice("options.multipleMatches", "all", "first") == "first":
        inputs["first_match"] = True
    mode = settings.choice("joinMode", *_JOINS, "keepNonMatches")
    side = {"input1": "left", "input2": "right"}.get(settings.choice("outputDataFrom", "both", "input1", "input2"))
    if side and mode in ("keepMatches", "keepNonMatches"):
        _join(stage, sides, inputs, f"{side}_{'matched' if mode == 'keepMatches' else 'only'}")
    elif mode == "keepNonMatches":
        _unmatched(stage, sides, inputs)
    else:
        clashes = _clashes(stage, "left" if mode == "enrichInput2" else "right")
        if mode != "keepMatches":
            clashes = _unchanged_if_alone(clashes, sides)
        _join(stage, sides, inputs | {"join": _JOINS[mode]} | clashes)
    if stage.node.version < 2.1:
        _require_fields(stage, sides, [(path_of(one, dots_nest), path_of(two, dots_nest)) for one, two in pairs])


def _require_fields(stage: Stage, sides: list[Stream], pairs: list[tuple[str, str]]) -> None:
    """Version 2.0 fails if no item of an input has a field. Told to go on, it passes its first input on."""
    if stage.node.on_error != "continue":
        stage.differs("A field that no item of an input has matches nothing, where n8n fails.")
        return
    lacking = []
    for pair in pairs:
        for side, path in zip(sides, pair, strict=False):
            field = member("item", *(int(key) if key.isdecimal() else key for key in segments(path)))
            lacking.append(f"{side.atom} and all([default({field}, null) is null for item in {side.code}])")
    step = assigning(stage.name("lacks field"), {stage.id: sides[0].written})
    stage.steps.append({"id": step["id"], "if": " or ".join(lacking), **step})
    stage.handles_errors = True


def _unmatched(stage: Stage, sides: list[Stream], inputs: dict[str, Any]) -> None:
    outputs = {key: stage.name(key) for key in ("left_only", "right_only")}
    stage.add("merge", {"left": sides[0].written, "right": sides[1].written, **inputs}, outputs)
    labelled = (f'[{{**item, "_source": "input{n}"}} for item in {name}]' for n, name in enumerate(outputs.values(), 1))
    items = f"${{{' + '.join(labelled)} if {_both(sides)} else {' + '.join(outputs.values())}}}"
    stage.steps.append(assigning(stage.name("items"), {stage.id: items}))
    stage.gives()


def _join(stage: Stage, sides: list[Stream], inputs: dict[str, Any], output: str = "items") -> None:
    """Merge the inputs two at a time."""
    if len(sides) > 2 and inputs.get("prefer", "right") != "right":
        raise Unsupported("it resolves clashes among more than two inputs")
    inputs = {
        key: value for key, value in inputs.items() if (key, value) not in (("join", "inner"), ("prefer", "right"))
    }
    left = sides[0].written
    for number, side in enumerate(sides[1:-1], 2):
        name = stage.name(f"up to {number}")
        step = {"id": name, "module": "merge", "inputs": {"left": left, "right": side.written, **inputs}}
        stage.steps.append(step | {"outputs": {"items": name}})
        left = f"${{{name}}}"
    stage.add("merge", {"left": left, "right": sides[-1].written, **inputs}, {output: stage.id})
    stage.gives(single="by" not in inputs and all(side.single for side in sides))
