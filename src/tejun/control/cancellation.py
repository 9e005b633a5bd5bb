"""Cancelling a stored run, whichever process holds it."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tejun.storage.store import Store

_POLL_SECONDS = 0.05


def ask_holder_to_cancel(
    store: "Store", run_id: str, wait_seconds: float = 0, notify: Callable[[str], None] | None = None
) -> bool:
    """Ask the process that holds the run to cancel it, and wait for the run to stop.

    A run that needs a person has had its `finally`, and is only dismissed.
    False means that no process will, so the caller must take the run over with `TaskRunner.prepare_cancel`.
    `notify` is for a caller that may itself be the holder, and need not wait to notice the request.
    """
    run = store.info(run_id)
    if run.needs_person:
        return store.dismiss(run.id)
    if run.status != "running":
        return False
    store.request_cancel(run_id)
    if notify:
        notify(run_id)
    return wait_while_running(store, run_id, wait_seconds) != "waiting"  # It may have parked before it noticed.


def wait_while_running(store: "Store", run_id: str, seconds: float) -> str:
    """Returns the run's status, which is still `running` if the time is up."""
    deadline = time.monotonic() + seconds
    while (status := store.info(run_id).status) == "running" and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return status
