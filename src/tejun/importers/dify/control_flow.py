"""Works out when each node runs, and which branch it can be written inside.

In Dify a node runs if any edge into it is taken. So a node runs when one of a set of exits of deciding nodes
is taken. A node that can be reached only through one exit is written inside that branch, which is a `Region`.
A join stands in the innermost region around all its sources, and has a guard unless it runs whenever that does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from heapq import heapify, heappop, heappush

from .graph import CONTAINERS, DifyNode, Exit

MAX_DEPTH = 8
"""Deeper than this, nodes get guards in place of regions, so that a long chain of decisions stays flat."""

SUCCESS, FAILURE, NEITHER = "source", "fail-branch", ""
NEVER: frozenset[Exit] = frozenset()


@dataclass(eq=False)
class Region:
    owner: DifyNode
    runs_when: frozenset[Exit]
    parent: "Region | None" = None
    members: list[DifyNode] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.depth: int = self.parent.depth + 1 if self.parent else 0

    def outwards(self) -> Iterator["Region"]:
        region: Region | None = self
        while region:
            yield region
            region = region.parent


@dataclass
class Place:
    rank: int
    earlier: int
    """A bit for the rank of each node of the same container that leads to this one."""
    sources: list[DifyNode]
    is_reachable: bool
    runs_when: frozenset[Exit]
    region: Region
    inner: Region
    """Where its steps run: `region`, or under a guard a region of its own, shared with all that follows from it."""
    arms: dict[str, Region] = field(default_factory=dict)

    @property
    def is_guarded(self) -> bool:
        return self.runs_when != self.region.runs_when


class ControlFlow:
    def __init__(self, root: DifyNode) -> None:
        self.places: dict[DifyNode, Place] = {}
        self.bodies: dict[DifyNode, Region] = {}
        self.handles: dict[DifyNode, list[str]] = {}
        self.remembered: set[DifyNode] = set()
        """The deciding nodes whose outcome a guard asks about."""
        self._fill(root, None)

    def precedes(self, source: DifyNode, reader: DifyNode) -> bool:
        """Whether `source`, or a container around it, has had its turn before `reader`."""
        levels = {each.parent: each for each in (reader, *reader.containers())}
        first = next(each for each in (source, *source.containers()) if each.parent in levels)
        return bool(self.places[levels[first.parent]].earlier >> self.places[first].rank & 1)

    def vouches_for(self, region: Region, source: DifyNode, handle: str | None) -> bool:
        """Whether being in `region` means that an earlier `source` ran, and left by `handle` if that is given."""
        place = self.places[source]
        needed = place.arms.get(handle) if handle else place.inner
        return any(each is needed for each in region.outwards()) and place.runs_when == place.inner.runs_when

    def _fill(self, container: DifyNode, around: Region | None) -> None:
        body = self.bodies[container] = Region(container, frozenset([Exit(container, NEITHER)]), around)
        for rank, node in enumerate(container.children):
            self.handles[node] = handles_of(node)
            place = self.places[node] = self._place(node, rank, body)
            place.region.members.append(node)
            if place.is_guarded:
                self.remembered.update(each.node for each in place.runs_when)
                if place.region.depth < MAX_DEPTH:
                    place.inner = Region(node, place.runs_when, place.region)
            if place.inner.depth < MAX_DEPTH:
                exits = (Exit(node, handle) for handle in self.handles[node])
                place.arms = {each.handle: Region(node, frozenset([each]), place.inner) for each in exits}
            if node.type in CONTAINERS:
                self._fill(node, place.inner)

    def _place(self, node: DifyNode, rank: int, body: Region) -> Place:
        ways = [(each.node, *self._way(each)) for each in node.incoming]
        open_ways = [(source, exits, at) for source, exits, at in ways if exits and self.places[source].is_reachable]
        is_reachable = node.is_entry or bool(open_ways)
        ways = open_ways if is_reachable else ways
        regions = [region for _, _, region in ways]
        region = body if node.is_entry or not ways else reduce(_common, regions)
        exits = NEVER.union(*(exits for _, exits, _ in ways), body.runs_when if node.is_entry else NEVER)
        sources = list(dict.fromkeys(source for source, _, _ in ways))
        earlier = 0
        for source in sources:
            earlier |= self.places[source].earlier | 1 << self.places[source].rank
        return Place(rank, earlier, sources, is_reachable, self._simplified(exits, region), region, region)

    def _way(self, exit: Exit) -> tuple[frozenset[Exit], Region]:
        """When an edge is taken, and the region that it starts in."""
        place, handles = self.places[exit.node], self.handles[exit.node]
        handle = SUCCESS if exit.handle == "success-branch" else exit.handle
        if not handles:
            return place.runs_when, place.inner
        if handle not in handles:  # It was left behind when its case was deleted.
            return NEVER, place.inner
        return frozenset([Exit(exit.node, handle)]), place.arms.get(handle, place.inner)

    def _simplified(self, exits: frozenset[Exit], region: Region) -> frozenset[Exit]:
        """All the exits of a node together mean no more than that it ran."""
        kept = set(exits)
        pending = [-self.places[each.node].rank for each in exits if each.handle]
        heapify(pending)
        siblings = next((each.node.parent.children for each in exits if each.handle and each.node.parent), [])
        while pending and not region.runs_when <= kept:
            node = siblings[-heappop(pending)]
            own, ran = {Exit(node, handle) for handle in self.handles[node]}, self.places[node].runs_when
            if own & kept and (own <= kept or (ran and ran <= kept)):
                for each in ran - kept:
                    if each.handle:
                        heappush(pending, -self.places[each.node].rank)
                kept = kept - own | ran
        return region.runs_when if region.runs_when and region.runs_when <= kept else frozenset(kept)


def handles_of(node: DifyNode) -> list[str]:
    """The exits of a deciding node, exactly one of which it takes. Any other node has none."""
    if node.type == "if-else":
        return [*([case.text("case_id") for case in node.data.maps("cases")] or ["true"]), "false"]
    if node.type == "question-classifier":
        handles = [each.text("id") for each in node.data.maps("classes")]
    elif node.type in _PLAIN_TYPES:
        handles = []
    else:
        handles = [each for each in dict.fromkeys(node.outgoing) if each not in (SUCCESS, FAILURE, "success-branch")]
        handles += [NEITHER] if handles else []
    if node.strategy == FAILURE:
        return [*(handles or [SUCCESS]), FAILURE]
    return list(dict.fromkeys([*handles, NEITHER])) if handles and node.strategy else handles


_PLAIN_TYPES = frozenset({
    *("start", "end", "answer", "llm", "code", "template-transform", "http-request", "parameter-extractor"),
    *("variable-aggregator", "assigner", "list-operator", "iteration", "loop", "loop-end", "tool", "agent"),
    *("knowledge-retrieval", "document-extractor"),
})  # fmt: skip


def _common(first: Region, second: Region) -> Region:
    around = set(first.outwards())
    return next(region for region in second.outwards() if region in around)
