"""Works out, once, where each step of a list leads. Everything that follows a path reads these edges."""

from collections import Counter

from .diagnostics import MAX_EXPLAINED, Diagnostic, Position, suggest
from .model import Edge, Step, StepList

MAX_WAITS = 1_000_000
"""A branch gets a copy of what each one before it set, so a chain of `needs` costs the square of its length."""


def link_sequence(steps: dict[str, Step], problems: list[Diagnostic], *, keep_going: bool = False) -> StepList:
    """Link steps that run in order. With `keep_going`, as in `finally`, a failure does not end the list."""
    order = list(steps)
    handlers_from = _first_trailing_handler(steps)
    jumped_to: dict[str, str] = {}
    success, failure = {}, {}
    for position, step in enumerate(steps.values()):
        _check_targets(step, steps, problems)
        for target in (*(jump.goto for jump in step.on_success), step.on_failure):
            if target and target != "end":
                jumped_to.setdefault(target, step.id)
        edges = [Edge("success", _target(jump.goto, steps), jump.when) for jump in step.on_success]
        if not edges or edges[-1].when is not None:
            below = order[position + 1] if position + 1 < len(order) else None
            if below in jumped_to:
                if position + 1 < handlers_from and not _never_goes_on(step):
                    problems.append(_ambiguous(step, str(below), jumped_to[str(below)]))
                below = None
            edges.append(Edge("success", below))
        success[step.id] = tuple(edges)
        if step.on_failure == "continue" or (keep_going and step.on_failure is None):
            failure[step.id] = tuple(edge._replace(kind="failure") for edge in edges)
        else:
            failure[step.id] = (Edge("failure", step.on_failure),) if step.on_failure in steps else ()
    return StepList(steps, success, failure, {})


def link_branches(steps: dict[str, Step], problems: list[Diagnostic]) -> StepList:
    """Order the branches of `parallel` by their `needs`."""
    from graphlib import CycleError, TopologicalSorter

    for step in steps.values():
        _check_branch(step, steps, problems)
    needs = {step.id: [need for need in step.needs if need in steps] for step in steps.values()}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = f"these branches wait for each other: {' -> '.join(cycle)}"
        at = steps[cycle[0]].node.find("needs").at
        problems.append(Diagnostic(at, "needs-cycle", message, "remove one of these `needs`"))
        return StepList(steps, {}, {}, {})
    rank = {name: position for position, name in enumerate(order)}
    upstream: dict[str, tuple[str, ...]] = {}
    waits = 0
    for name in order:
        earlier: set[str] = set()
        for need in sorted(needs[name], key=rank.__getitem__, reverse=True):
            if need not in earlier:
                earlier.update(upstream[need], [need])
        if (waits := waits + len(earlier)) > MAX_WAITS:
            message = f"more than the limit of {MAX_WAITS:,} pairs of these branches wait for each other"
            hint = "make a long chain of `needs` one branch, a `steps` group"
            problems.append(Diagnostic(steps[name].node.find("needs").at, "limit", message, hint))
            return StepList(steps, {}, {}, {})
        upstream[name] = tuple(sorted(earlier, key=rank.__getitem__))
    _check_clashes(steps, upstream, problems)
    return StepList(steps, {}, {}, upstream)


def _target(goto: str, steps: dict[str, Step]) -> str | None:
    return goto if goto in steps else None


def _first_trailing_handler(steps: dict[str, Step]) -> int:
    """The position from which every step down is a target of `on_failure` alone."""
    after_success = {jump.goto for step in steps.values() for jump in step.on_success}
    handlers = {step.on_failure for step in steps.values()} - after_success
    order = list(steps)
    while order and order[-1] in handlers:
        order.pop()
    return len(order)


def _never_goes_on(step: Step) -> bool:
    return step.always_fails and step.on_failure != "continue"


def _ambiguous(step: Step, below: str, jumper: str) -> Diagnostic:
    message = f'it is unclear whether "{step.id}" goes on to "{below}", which "{jumper}" jumps to'
    hint = f"add `on_success: {below}` to go on, or `on_success: end` to stop here"
    if step.on_success:
        hint = f"end `on_success` with a rule that has no `when`: `- goto: {below}` or `- goto: end`"
    return Diagnostic(step.at, "ambiguous-next", message, hint)


def _check_targets(step: Step, steps: dict[str, Step], problems: list[Diagnostic]) -> None:
    targets = [(jump.goto, jump.at) for jump in step.on_success]
    if step.on_failure not in (None, "continue"):
        targets.append((str(step.on_failure), step.node.find("on_failure").at))
    for name, at in targets:
        if name != "end" and name not in steps:
            _report_unknown(name, at, steps, problems, "end")
    if step.needs:
        message = "`needs` orders the branches of a `parallel` block, and this step is not one"
        problems.append(Diagnostic(step.node.find("needs").key_at, "misplaced-key", message))


def _check_branch(step: Step, steps: dict[str, Step], problems: list[Diagnostic]) -> None:
    at = step.node.find("needs").at
    for need in step.needs:
        if need not in steps:
            _report_unknown(need, at, steps, problems)
    jumps = {"on_success": step.on_success, "on_failure": step.on_failure not in (None, "end", "continue")}
    for key in filter(jumps.__getitem__, jumps):
        hint = "order branches with `needs`, or make this one a `steps` group and jump inside it"
        at = step.node.find(key).key_at
        problems.append(Diagnostic(at, "misplaced-key", "a branch of `parallel` cannot jump", hint))


def _report_unknown(name: str, at: Position, steps: dict[str, Step], problems: list[Diagnostic], *words: str) -> None:
    hint = ""
    if len(problems) < MAX_EXPLAINED:
        hint = suggest(name, [*steps, *words]) or "a step can only name steps of its own list"
    problems.append(Diagnostic(at, "unknown-step", f'no step in this list is named "{name}"', hint))


def _check_clashes(steps: dict[str, Step], upstream: dict[str, tuple[str, ...]], problems: list[Diagnostic]) -> None:
    sets = {name: steps[name].variables_set() for name in upstream}
    shared = {variable for variable, count in Counter(v for each in sets.values() for v in each).items() if count > 1}
    last_setter: dict[str, str] = {}
    for name in upstream:
        for variable in sorted(sets[name] & shared):
            other = last_setter.get(variable)
            if other and other not in upstream[name]:
                message = f'the branches "{other}" and "{name}" both set "{variable}", in no fixed order'
                hint = "give each its own variable, or order them with `needs`"
                problems.append(Diagnostic(steps[name].at, "parallel-clash", message, hint))
            last_setter[variable] = name
