"""The branches of one `parallel` block: which may start, and what each may see."""

from collections import deque

from tejun.language import Step, StepList

from .failure import Failure, combined
from .scope import Scope


class Branches:
    def __init__(self, branches: StepList, outer: Scope) -> None:
        self.failures: dict[str, Failure] = {}
        self._branches = branches
        self._outer = outer
        self._scopes: dict[str, Scope] = {}
        self._blockers = {branch.id: set(branch.needs) for branch in branches.steps.values()}
        self._dependants: dict[str, list[str]] = {name: [] for name in branches.steps}
        for name, needs in self._blockers.items():
            for need in needs:
                self._dependants[need].append(name)
        self._ready = deque(name for name, needs in self._blockers.items() if not needs)

    def start_next(self) -> tuple[Step, Scope] | None:
        """A branch whose needs are met, with a scope that shows what they set and nothing of other siblings."""
        if not self._ready:
            return None
        name, seen = self._ready.popleft(), Scope(self._outer)
        for earlier in self._branches.upstream[name]:
            seen.absorb(self._scopes[earlier])
        self._scopes[name] = Scope(seen)
        return self._branches.steps[name], self._scopes[name]

    def release_dependants(self, branch: Step) -> None:
        for name in self._dependants[branch.id]:
            self._blockers[name].remove(branch.id)
            if not self._blockers[name]:
                self._ready.append(name)

    def never_started(self) -> list[Step]:
        return [branch for name, branch in self._branches.steps.items() if name not in self._scopes]

    def join(self) -> None:
        for name in self._branches.upstream:
            if name in self._scopes:
                self._outer.absorb(self._scopes[name])

    def failure(self) -> Failure:
        """In written order, not the order in time, so that replay finds the same."""
        return combined([self.failures[name] for name in self._branches.steps if name in self.failures])
