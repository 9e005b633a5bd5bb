"""Replay of records that hold secrets, which may have changed since, or be known only as the run goes."""

from contextlib import suppress

from tejun.engine.failure import Failure
from tejun.engine.runtime import Call
from tejun.language import ExpressionError
from tejun.runtimes.shared.runtime import BaseRuntime
from tejun.storage.runs.records import Record
from tejun.storage.values.restore_secrets import Restorer
from tejun.tasks.errors import PermanentError
from tejun.tasks.masking.secrets import SecretChanged

SECRET_CHANGED = SecretChanged.__name__


async def restore_record(
    record: Record, call: Call, described: str, restorer: Restorer, runtime: BaseRuntime
) -> Record:
    """The record with its secrets back in, as far as they can be had. A new secret does not count as an edit."""
    if call.definition.has_secrets:
        with suppress(ExpressionError, PermanentError):  # For what its expressions make of them, as a live call does.
            runtime.unseal([call.inputs, call.config])
    stored_call = record.call
    if stored_call != described and restorer.is_same_call(stored_call, call):
        record = record._replace(call=described)
    if call.definition.secret:
        return record._replace(outputs=None, withheld=None)
    if record.withheld is None:
        return record
    try:
        return record._replace(outputs=restorer.outputs(record.withheld, stored_call, call))
    except SecretChanged:
        await runtime.scheduler.settle()  # Another branch may be about to come across the secret.
    try:
        return record._replace(outputs=restorer.outputs(record.withheld, stored_call, call))
    except SecretChanged as change:
        return record._replace(secret_changed=change.secret)


def secret_changed(call: Call, record: Record) -> Failure:
    message = (
        f"its stored result held {record.secret_changed}, which may have changed since, and the step is not known to "
        "be safe to repeat; resume with the old value, or run again from this step"
    )
    return Failure(message, SECRET_CHANGED, fatal=True, again_from=call.path)
