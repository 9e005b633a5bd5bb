"""Keeps model calls within a workflow's `budget`."""

import threading
from typing import NamedTuple

from tejun.language import Budget

from .errors import PermanentError


class BudgetExceeded(PermanentError):
    """The budget is spent, or cannot be kept because a model has no price."""


class Ledger:
    """Tokens and cost so far: for the whole run under "", and for each sub-workflow under its path."""

    def __init__(self) -> None:
        self.spent: dict[str, tuple[int, float]] = {}
        self._lock = threading.Lock()

    def add(self, path: str, tokens: int, cost: float | None) -> None:
        for prefix in ["", *(path[: n + 1] for n, character in enumerate(path) if character == "/")]:
            self.add_under(prefix, tokens, cost)

    def add_under(self, prefix: str, tokens: int, cost: float | None) -> None:
        with self._lock:
            before = self.spent_under(prefix)
            self.spent[prefix] = before[0] + tokens, before[1] + (cost or 0)

    def spent_under(self, prefix: str) -> tuple[int, float]:
        return self.spent.get(prefix, (0, 0.0))

    def start_afresh(self, prefix: str) -> None:
        """Forget what the workflow at `prefix` has spent. The budgets around it still count that."""
        with self._lock:
            for each in [each for each in self.spent if each.startswith(prefix)]:
                del self.spent[each]


class Allowance(NamedTuple):
    """The budgets around one attempt, outermost first, each with the prefix it is kept under in the ledger."""

    ledger: Ledger
    budgets: tuple[tuple[str, Budget], ...] = ()

    def check(self, model: str) -> None:
        for prefix, budget in self.budgets:
            tokens, cost = self.ledger.spent_under(prefix)
            if budget.max_tokens is not None and tokens >= budget.max_tokens:
                raise BudgetExceeded(f"the budget is spent: {tokens:,} tokens of max_tokens {budget.max_tokens:,}")
            if budget.max_cost is not None and self.cost(model, 0, 0) is None:
                raise BudgetExceeded(f'the budget has max_cost but no price for "{model}"; add it to budget.prices')
            if budget.max_cost is not None and cost >= budget.max_cost:
                raise BudgetExceeded(f"the budget is spent: {cost:.4g} of max_cost {budget.max_cost:g}")

    def cost(self, model: str, input_tokens: int, output_tokens: int) -> float | None:
        for _, budget in reversed(self.budgets):
            if price := budget.prices.get(model) or budget.prices.get(model.partition("/")[2]):
                return (input_tokens * price["input"] + output_tokens * price["output"]) / 1_000_000
        return None
