"""What becomes of a run whose worker has died.

The death becomes the failure of the attempts that were under way, and the run goes on in another worker, so that
`retries`, `on_failure` and `finally` apply. If no attempt can be blamed, replay may well die at the same place. That
is tried once at most, and then the run is ended without it. So no run dies for ever.
"""

import signal
from contextlib import suppress

from tejun.engine.failure import Failure
from tejun.runtimes.shared.calling import timed_out
from tejun.storage.runs import dead_runs
from tejun.storage.store import Store

from .handle import Death
from .messages import RunReport
from .run_queue import QueuedRun

MAX_DEATHS = 20
"""A run that has cost this many workers is ended, whatever its `retries` and `on_failure` allow."""

_STUCK = "the run's process was stuck, perhaps in a regular expression, and was killed"


def describe(death: Death) -> str:
    return _STUCK if death.was_stuck else f"the run's process {how_it_ended(death.exit_code)}"


def how_it_ended(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with code {exit_code}"
    name = f"signal {-exit_code}"
    with suppress(ValueError):
        name = signal.Signals(-exit_code).name
    meaning = "it may have run out of memory" if name == "SIGKILL" else signal.strsignal(-exit_code)
    return f"was killed by {name} ({meaning})"


def may_go_on(store: Store, job: QueuedRun, death: Death) -> bool:
    """Record the death, and tell whether the run is to have another worker. If not, `give_up`."""
    job.deaths += 1
    if _blame_attempts(store, job.run_id, death):
        return job.deaths < MAX_DEATHS
    dead_runs.log_under_way(store.database, job.run_id, describe(death))  # Their run's error will not say it.
    # With no attempt under way it was stuck in an expression or an import, which replay does not skip.
    if job.has_had_second_chance or (death.was_stuck and not dead_runs.paths_under_way(store.database, job.run_id)):
        return False
    job.has_had_second_chance = True
    return True


def _blame_attempts(store: Store, run_id: str, death: Death) -> bool:
    """Fail the attempts that crashed with the worker, or whose timeout it was stuck past. Tells if there were any."""
    timeouts = {limit.path: limit.seconds for limit in death.overdue if limit.kind == "attempt"}

    def failure_at(path: str) -> Failure | None:
        return _failure(death, timeouts.get(path)) if path in timeouts or not death.was_stuck else None

    return dead_runs.fail_attempts(store.database, run_id, failure_at) > 0


def give_up(store: Store, run_id: str, death: Death, is_cancelled: bool) -> None:
    failure = _failure(death, death.overdue[0].seconds if death.overdue else None)
    if is_cancelled:
        dead_runs.end_run(store.database, run_id, "cancelled", None)
    else:
        dead_runs.end_run(store.database, run_id, "failed", failure)
    store.withdraw_cancel(run_id)


def cancel_unloadable(store: Store, run_id: str, cause: str) -> RunReport:
    """A run whose tasks do not load can still be cancelled, though without its `finally`."""
    failure = Failure(f"no `finally` step was run, as the workflow's tasks cannot be loaded:\n{cause}", "WorkflowError")
    dead_runs.end_run(store.database, run_id, "cancelled", failure)
    store.withdraw_cancel(run_id)
    return RunReport("cancelled", store.info(run_id).name, failure.message)


def _failure(death: Death, timeout: float | None) -> Failure:
    if death.was_stuck and timeout is not None:
        failure = timed_out(timeout)
        return failure._replace(message=f"{failure.message}; {_STUCK}")
    return Failure(describe(death), "ChildProcessError", bases=("OSError", "Exception"), retryable=True, harmless=False)
