"""Asks a task whether one call of it is safe to repeat."""

from tejun.engine.runtime import Call
from tejun.tasks.catalog import Catalog
from tejun.tasks.secrets import Secrets

from .calling import arguments_of


def with_trait(call: Call, catalog: Catalog, secrets: Secrets) -> Call:
    """The call with its task's `idempotent`, unless its step has said."""
    if call.idempotent is not None:
        return call
    traits = catalog.traits(call.definition.module, call.workflow.path)
    try:
        needs_secrets = call.definition.has_secrets and callable(traits.idempotent)
        idempotent = traits.is_idempotent(arguments_of(call, secrets)[0] if needs_secrets else call.inputs)
    except Exception:  # The inputs are not checked yet. The attempt will say what is wrong with them.
        idempotent = False
    return call if idempotent is None else call._replace(idempotent=bool(idempotent))
