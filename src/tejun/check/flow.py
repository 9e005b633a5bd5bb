"""Builds the graph of a workflow's possible runs. It has one method for each of the interpreter's.

Each step is visited once, in written order, so a loop is a point with an edge from further on. A method
takes the point before its construct, and returns the points after its success and after its failure.
"""

import ast
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from ..language import Step, StepList
from ..language.keys import ERROR_NAMES
from .facts import RUN_STATUS, STEP_STATUSES, UNKNOWN, UNSET, Change, Facts, Subject, Test
from .outline import Outline, names_inside
from .paths import START, Block, Meeting, Point, join
from .reads import ERROR, Read, Reading, constant_of, expressions_of
from .spans import SPAN_STEPS, Spans

NEVER_FAIL = ("set", "log")
_NO_CHANGE = (0, 0)

Exits = tuple[Point | None, Point | None]


def doubtful_reads(outline: Outline) -> tuple[list[Read], Facts]:
    flow = _Flow(outline)
    flow.workflow()
    return flow.doubts, flow.facts


class _Branch(NamedTuple):
    """What a branch of `parallel` hands to those that need it. The masks cover its own needs too."""

    passed: Point | None
    branches: int
    changes: int


class _Flow(Reading):
    def __init__(self, outline: Outline) -> None:
        super().__init__(outline.workflow, outline.variables)
        self.declare(outline.conditions, outline.values)
        self._outline = outline
        self._stops: list[Point | None] | None = None
        """Where a cancellation or timeout may strike, if anything around here runs on after one."""
        self._flags: list[list[int]] = []
        """For each list around here, the facts that say it has a failure not yet recovered."""
        self._may_abort = bool(outline.workflow.timeout_seconds)
        self._statuses: dict[tuple[str, str], Change] = {}

    def workflow(self) -> None:
        workflow = self._outline.workflow
        self._stops = stops = [] if workflow.cleanup else None
        passed, failed = self._sequence(workflow.steps, self._start())
        self._stops = self.step = None
        if workflow.cleanup:
            stopped = join(stops or [])
            failed = join([failed, self.after(stopped, self._error(None)) if self._may_abort else None])
            ends = {"succeeded": passed, "failed": failed, "cancelled": stopped}
            # `outputs` follows only a success, and no condition need ask for the status for that to matter.
            flag = self.facts.new_flag()
            for status, end in ends.items():
                writes, gives = self.facts.change({RUN_STATUS: status})
                ends[status] = self.after(end, (writes | flag * 3, gives | flag << (status != "succeeded")))
            passed, _ = self._sequence(workflow.cleanup, join(list(ends.values())))
            passed, self.step = self.assuming(passed, flag, flag << 1), None
        passed = self.after(passed, self.facts.change({RUN_STATUS: "succeeded"}))
        self.evaluate(passed, expressions_of(workflow.outputs, []))

    def _start(self) -> Point | None:
        outline, facts = self._outline, self.facts
        first: dict[Subject, Any] = dict.fromkeys(facts.tests_of, UNSET)
        for subject in facts.tests_of:
            if isinstance(subject, tuple) and subject[0] != "outputs":
                first[subject] = {"run": "running", "status": "pending", "errors": []}[subject[0]]
        point: Point | None = Point(facts.at_start(first), [START])
        self.nullable = {name for name, value in outline.workflow.variables.items() if value is None}
        given: dict[Subject, Any] = {}
        for name, value in outline.workflow.variables.items():
            self.evaluate(point, expressions_of(value, []))
            given[name] = constant_of(value)
            point = self.after(point, (facts.change({name: UNKNOWN})[0], facts.is_set(name)))
        point = self.after(point, facts.change(given))
        changing = outline.assigned | outline.loop_names
        facts.constants = {name: given[name] for name in given if name in facts.tests_of and name not in changing}
        return point

    def _sequence(self, steps: StepList, point: Point | None) -> Exits:
        order = list(steps.steps)
        positions = {name: position for position, name in enumerate(order)}
        loops = _loops(steps, positions)
        flags = self._failure_flags(steps, positions, loops)
        self._flags.append(every := list(set(flags.values())))
        point = self.after(point, (sum(every) * 3, sum(every) << 1))
        arrivals: dict[str | None, list[Point]] = {order[0] if order else None: [point]} if point else {}
        origins: dict[str | None, int] = {}
        spans, failures = Spans(self) if len(order) > SPAN_STEPS else None, []
        for position, step in enumerate(steps.steps.values()):
            if position in loops:
                point = self._loop_head(step, arrivals, order[position : loops[position] + 1])
            else:
                point = found[0] if len(found := arrivals.pop(step.id, [])) == 1 else join(found)
            if not point:
                continue
            if spans:
                point = spans.reach(point, position, -1 if position in loops else origins.get(step.id, -1))
            passed, failed = self._step(step, point, flags.get(step.id + "/own", 0))
            routes = [(passed, steps.success[step.id])]
            if failed and (edges := steps.failure[step.id]):
                routes.append((self._unrecovered(step, steps, failed, flags), edges))
            elif failed:
                failures.append(failed)
            for end, edges in routes:
                for edge in edges:
                    taken, end = self.decide(end, edge.when) if edge.when else (end, None)
                    if taken:
                        arrivals.setdefault(edge.target, []).append(taken)
                        origins.setdefault(edge.target, position)
        if spans:
            spans.close()
        passed, unrecovered = self._by_flags(join(arrivals.get(None, [])), self._flags.pop())
        return passed, join([*failures, unrecovered])

    def _loop_head(self, step: Step, arrivals: dict[str | None, list[Point]], loop: list[str]) -> Point | None:
        """The point before a step that is jumped back to. Later arrivals are added to its `before`."""
        ways_in = join([point for name in loop for point in arrivals.get(name, ())])
        if not ways_in:
            return None
        before = arrivals.setdefault(step.id, [])
        return self._limited(Point(ways_in.known & ~self.facts.changing, before), step)

    def _limited(self, point: Point, step: Step) -> Point:
        """Too many visits end the run here, whatever `on_failure` says."""
        self._may_abort = True
        if self._stops is not None:
            self._stops.append(self.after(point, _NO_CHANGE, f"{step.id} (is stopped)"))
        return point

    def _failure_flags(self, steps: StepList, positions: dict[str, int], loops: dict[int, int]) -> dict[str, int]:
        """A step in a loop can make up for its own failure, so it has a flag of its own. The rest share one."""
        flags, shared, loop_end = {}, 0, -1
        for name, position in positions.items():
            if loops:
                loop_end = max(loop_end, loops.get(position, -1))
            if steps.failure[name] and steps.steps[name].on_failure != "continue":
                if position <= loop_end:
                    flags[name] = flags[name + "/own"] = self.facts.new_flag()
                else:
                    flags[name] = shared = shared or self.facts.new_flag()
        return flags

    def _unrecovered(self, step: Step, steps: StepList, failed: Point, flags: dict[str, int]) -> Point | None:
        """A failure counts against its list, unless it leads where success would have."""
        if step.on_failure == "continue":
            return failed
        edges = steps.success[step.id]
        harmless = step.on_failure not in (None, step.id) and step.on_failure in (edge.target for edge in edges)
        if harmless and len(edges) == 1:
            return failed
        return join([self.after(failed, (flags[step.id] * 3, flags[step.id])), failed if harmless else None])

    def _by_flags(self, point: Point | None, flags: list[int]) -> Exits:
        raised = [self.assuming(point, flag, flag << 1) for flag in flags]
        for flag in flags:
            point = self.assuming(point, flag << 1, flag)
        return point, join(raised)

    def _recover(self, step: Step, point: Point | None, own_flag: int) -> Point | None:
        point, recovered = self.after(point, (own_flag * 3, own_flag << 1)), []
        for flags in reversed(self._flags) if step.recovers else ():
            point, failed = self._by_flags(point, flags)
            recovered.append(self.after(failed, (sum(flags) * 3, sum(flags) << 1)))
        return join([point, *recovered])

    def _step(self, step: Step, point: Point | None, own_flag: int = 0) -> Exits:
        self.step, skipped = step, None
        if step.repeat_while:
            passed, failed, skipped = self._while(step, point)
        else:
            if step.condition and step.kind != "then":
                point, skipped = self.decide(point, step.condition)
            passed, failed = self._visit(step, point)
        self.step = step
        if own_flag or step.recovers:
            passed = self._recover(step, passed, own_flag)
        if skipped:
            passed = join([passed, self.after(skipped, self._status(step, "skipped"), f"{step.id} (is skipped)")])
        return passed, failed

    def _while(self, step: Step, point: Point | None) -> tuple[Point | None, Point | None, Point | None]:
        outer, mark = self.loop_names, len(self._stops or ())
        self.loop_names |= names_inside(step)
        point = self.after(point, self.facts.change({"index": 0}))
        point, refused = self.decide(point, step.condition if step.kind != "then" else None)
        point, never = self.decide(point, step.repeat_while)
        head = point and self._limited(Point(point.known & ~self.facts.changing, [point]), step)
        passed, failed = self._visit(step, head)
        self.step = step
        again, passed = self.decide(self.after(passed, self._later_round()), step.repeat_while)
        if head and again:
            head.before.append(again)
        self.loop_names, leave = outer, self.facts.change({"index": UNKNOWN})
        self._stop_with(mark, leave)
        return self.after(passed, leave), self.after(failed, leave), self.after(join([refused, never]), leave)

    def _later_round(self) -> Change:
        """All that we know of `index` is that it is not 0, which settles tests such as `index > 0`."""
        tests = self.facts.tests_of.get("index", [])
        settled = (test.outcome({"index": 1}) & test.outcome({"index": 2}) for test in tests if _tests_zero(test))
        return sum(test.both for test in tests), sum(settled)

    def _visit(self, step: Step, point: Point | None) -> Exits:
        if not point:
            return None, None
        facts, mark = self.facts, len(self._stops or ())
        watched = ("status", step.id) in facts.tests_of or ("errors", step.id) in facts.tests_of
        if watched:
            point = self.after(point, self._status(step, "running"))
        passed, failed = self._once(step, point) if step.foreach is None else self._foreach(step, point)
        passed = self.after(passed, self._results(step), "" if step.body and step.foreach is None else step.id)
        if watched:
            passed, failed = (
                self.after(passed, self._status(step, "succeeded")),
                self.after(failed, self._status(step, "failed")),
            )
            writes, gives = self._status(step, "cancelled")
            self._stop_with(mark, (writes, gives & self._status(step, "failed")[1]))
            self._note_implications(step, passed)
        return passed, failed

    def _note_implications(self, step: Step, passed: Point | None) -> None:
        """Spares the search for the commonest guard of all, `steps.ID.status == "succeeded"`."""
        others = [self._status(step, status)[1] for status in STEP_STATUSES if status != "succeeded"]
        for test in self.facts.tests_of.get(("status", step.id), ()) if passed else ():
            for fact, opposite in ((test.true, test.false), (test.false, test.true)):
                if passed and all(known & opposite for known in others):
                    self.implied[fact] = passed.known & self.facts.lasting

    def _stop_with(self, mark: int, change: Change) -> None:
        if self._stops and change[0]:
            self._stops[mark:] = [self.after(join(self._stops[mark:]), change)]

    def _status(self, step: Step, status: str) -> Change:
        if (step.id, status) not in self._statuses:
            values: dict[Subject, Any] = {("status", step.id): status, ("errors", step.id): UNKNOWN}
            self._statuses[step.id, status] = self.facts.change(values)
        return self._statuses[step.id, status]

    def _results(self, step: Step) -> Change:
        facts, gives = self.facts, 0
        values: dict[Subject, Any] = dict.fromkeys(step.outputs.values(), UNKNOWN)
        if self._outline.reads_outputs:
            values["outputs", step.id] = UNKNOWN
        for subject in values:
            gives |= facts.is_set(subject)
        if not facts.tests_of:
            return 0, gives
        if step.module == "set" and step.foreach is None:
            values |= {name: constant_of(step.inputs.get(key)) for key, name in step.outputs.items()}
        writes, settled = facts.change(values)
        return writes, gives | settled

    def _error(self, step: Step | None) -> Change:
        if not self.facts.tests_of:
            return 0, self.facts.is_set(ERROR)
        values: dict[Subject, Any] = dict.fromkeys(ERROR_NAMES, UNKNOWN)
        if step and not self._outline.callers:  # Under a parent, the name starts with the parent's.
            values["last_error_step"] = step.id
        writes, gives = self.facts.change(values)
        return writes, gives | self.facts.is_set(ERROR)

    def _once(self, step: Step, point: Point | None) -> Exits:
        if step.body:
            return self._bounded(step, point)
        self.evaluate(point, self._outline.arguments[step.id])
        if self._stops is not None:
            self._stops.append(self.after(point, _NO_CHANGE, f"{step.id} (is stopped)"))
        if step.module in NEVER_FAIL:
            return point, None
        self._may_abort |= step.kind == "workflow"
        failed = self.after(point, self._error(step if step.module else None), f"{step.id} (fails)")
        return None if step.module == "fail" else point, failed

    def _bounded(self, step: Step, point: Point | None) -> Exits:
        if step.timeout_seconds is None:
            return self._block(step, point)
        outer, stops = self._stops, list[Point | None]()
        self._stops = stops
        passed, failed = self._block(step, point)
        self._stops, stopped = outer, join(stops)
        if outer is not None:
            outer.append(stopped)
        return passed, join([failed, self.after(stopped, self._error(step), f"{step.id} (times out)")])

    def _block(self, step: Step, point: Point | None) -> Exits:
        assert step.body
        if step.kind == "parallel":
            passed, failed = self._parallel(step, step.body, point) if point else (None, None)
        elif step.kind == "steps":
            passed, failed = self._sequence(step.body, point)
        else:
            held, other = self.decide(point, step.condition)
            then = self._sequence(step.body, self.after(held, _NO_CHANGE, f"{step.id} (`if` holds)"))
            other = self.after(other, _NO_CHANGE, f"{step.id} (`if` does not hold)")
            otherwise = self._sequence(step.otherwise, other) if step.otherwise else (other, None)
            passed, failed = join([then[0], otherwise[0]]), join([then[1], otherwise[1]])
        self.step = step
        for key in step.outputs if passed else ():
            assert passed
            self.require(passed, (key,), step.node.find("outputs", key).key_at)
        return passed, failed

    def _foreach(self, step: Step, point: Point | None) -> Exits:
        """An element has a scope of its own, so its points lead nowhere: the run goes on from `point`."""
        self.evaluate(point, expressions_of(step.foreach, []))
        outer = self.loop_names, self._stops
        self.loop_names, self._stops = self.loop_names | names_inside(step), None
        element = self.after(point, self.facts.change(dict.fromkeys(names_inside(step), UNKNOWN)))
        unsettled = self._recoverable(step)
        _, failed = self._once(step, self.after(element, (unsettled, 0)))
        self.loop_names, self._stops = outer
        point = self.after(point, (unsettled, 0))
        if self._stops is not None:
            self._stops.append(self.after(point, _NO_CHANGE, f"{step.id} (is stopped)"))
        if not failed or step.max_item_failures == float("inf"):
            return point, None
        return point, self.after(point, self._error(None if step.kind != "module" else step), f"{step.id} (fails)")

    def _recoverable(self, step: Step) -> int:
        """The flags of the lists around `step`, if something in it may clear them."""
        inside = (each for steps in step.lists for each in steps.walk())
        recovers = step.recovers or any(each.recovers for each in inside)
        return sum(map(sum, self._flags)) * 3 if recovers else 0

    def _changes(self, step: Step) -> int:
        """The facts from outside that a branch may undo."""
        if not self.facts.tests_of:
            return self._recoverable(step)
        subjects: list[Subject] = [*step.variables_set(), *ERROR_NAMES]
        for each in (step, *(each for steps in step.lists for each in steps.walk())):
            subjects += [("status", each.id), ("outputs", each.id), ("errors", each.id)]
            subjects += ["index"] if each.repeat_while else []
        return self._recoverable(step) | self.facts.change(dict.fromkeys(subjects, UNKNOWN))[0]

    def _parallel(self, step: Step, branches: StepList, start: Point) -> Exits:
        """A branch starts from the ends of its `needs`, and the block ends where all its branches have."""
        block, changes = Block(start), {name: self._changes(branches.steps[name]) for name in branches.upstream}
        shared = 0
        for each in changes.values():
            shared |= block.written & each
            block.written |= each
        changed, outer = block.written, (self.touched, self.written, self.hidden, self._stops)
        idle = Point(start.known & ~changed, [])
        idle.meeting = Meeting(block, [], 0)
        done: dict[str, _Branch] = {}
        passes, failures, after_failure, after_stop = (list[Point | None]() for _ in range(4))
        for number, name in enumerate(branches.upstream):
            branch = branches.steps[name]
            needs = [done[need] for need in branch.needs]
            upstream, seen = _union(need.branches for need in needs), _union(need.changes for need in needs)
            entry = _meeting(Meeting(block, passes, upstream), ((need.passed, need.changes) for need in needs))
            self.touched, self.written, self._stops = 0, 0, (stops := list[Point | None]())
            self.hidden = outer[2] | shared | changed & ~(seen | changes[name])
            if entry:
                entry.known &= ~self.hidden
            passed, failed = self._step(branch, entry) if entry else (None, None)
            if branch.on_failure == "continue":
                passed, failed = join([passed, failed]), None
            writes, gives = self._status(branch, "cancelled")
            unstarted = self.after(idle, (writes, gives & self._status(branch, "pending")[1]))
            done[name] = _Branch(passed, upstream | 1 << number, seen | changes[name])
            passes.append(passed)
            failures.append(failed)
            after_stop.append(join([passed, failed, *stops, unstarted]))
            ran_on = [passed, failed, unstarted if needs else None]
            after_failure.append(after_stop[-1] if step.fail_fast else join(ran_on))
            block.add_branch(number, self.touched)
            block.written |= self.written
            outer = (outer[0] | self.touched, outer[1] | self.written, *outer[2:])
        self.touched, self.written, self.hidden, self._stops = outer
        passed, failed, stopped = (
            _meeting(
                Meeting(block, ends, (1 << len(ends)) - 1), zip(ends, (b.changes for b in done.values()), strict=True)
            )
            for ends in (passes, after_failure, after_stop)
        )
        if self._stops is not None:
            self._stops.append(self.after(stopped, _NO_CHANGE, f"{step.id} (is stopped)"))
        if not (culprit := join(failures)):
            return passed, None
        writes, gives = self._error(None)
        if failed:
            failed.known |= culprit.known & self.facts.lasting
        return passed, self.after(failed, (writes, gives), f"{step.id} (fails)")


def _meeting(meeting: Meeting, ends: Iterable[tuple[Point | None, int]]) -> Point | None:
    """The point after all these ends, each given with the facts that may have changed on the way to it."""
    known, lost = meeting.block.start.known, 0
    for end, changes in ends:
        if not end:
            return None
        known |= end.known
        lost |= changes & ~end.known
    point = Point(known & ~lost, [])
    point.meeting = meeting
    return point


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def _loops(steps: StepList, positions: dict[str, int]) -> dict[int, int]:
    """For the position of each step that is jumped back to, the last position from which it can be reached."""
    ends: dict[int, int] = {}
    for name, position in positions.items():
        for edge in steps.success[name] + steps.failure[name]:
            if edge.target is not None and positions[edge.target] <= position:
                ends[positions[edge.target]] = position
    later: list[int] = []
    for head in sorted(ends, reverse=True):
        while later and later[-1] <= ends[head]:
            ends[head] = max(ends[head], ends[later.pop()])
        later.append(head)
    return ends


def _tests_zero(test: Test) -> bool:
    match test.expression.tree:
        case ast.Name() | ast.Compare(ast.Name(), [ast.Lt()], [ast.Constant(1)]):
            return True
        case ast.Compare(ast.Name(), [_], [ast.Constant(0)]):
            return True
    return False
