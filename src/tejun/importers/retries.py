"""Other engines retry whatever a node does. tejun retries a step that acts only after a refusal."""

from typing import Any

from tejun.tasks.catalog import Catalog

REPEATS = "It is retried even when it may have taken effect, as before. To stop that, set `idempotent: false`."


def needs_idempotent(module: str, inputs: dict[str, Any]) -> bool:
    """Whether a step must say `idempotent: true` for its retries to cover what they did."""
    return Catalog().traits(module, "").is_idempotent(inputs) is False
