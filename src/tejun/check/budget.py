"""`missing-price`: a `max_cost` that cannot be kept, since a model's calls cannot be costed."""

from collections.abc import Iterator

from tejun.language import Budget, Diagnostic, Workflow

MODEL_TASKS = ("llm", "image")


def check_budget(
    workflow: Workflow, around: tuple[Budget, ...] = (), seen: set[tuple[object, ...]] | None = None
) -> Iterator[Diagnostic]:
    """A budget covers sub-workflows too, and any of the budgets around a call may have the price."""
    seen = set() if seen is None else seen
    budgets = (*around, workflow.budget) if workflow.budget else around
    priced = frozenset(model for budget in budgets for model in budget.prices)
    limited = any(budget.max_cost is not None for budget in budgets)
    if (workflow.path, priced, limited) in seen:
        return
    seen.add((workflow.path, priced, limited))
    for step in workflow.all_steps.values():
        if step.workflow in workflow.files:
            yield from check_budget(workflow.files[step.workflow], budgets, seen)
        elif limited and step.module in MODEL_TASKS:
            models = step.inputs.get("model")
            for model in models if type(models) is list else [models]:
                if type(model) is str and model not in priced and model.partition("/")[2] not in priced:
                    message = f'the budget has max_cost, but no price for "{model}"'
                    hint = f"add `{model}: {{input: ..., output: ...}}` to budget.prices, per million tokens"
                    at = step.node.find("inputs", "model").at.find(model, len(models or ()))
                    yield Diagnostic(at, "missing-price", message, hint)
