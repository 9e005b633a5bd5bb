"""Whether, and after how long, a failed attempt is tried again."""

from zlib import crc32

from tejun.language import Step

from .failure import Failure
from .unknown_outcomes import is_unknown


def retry_delay(step: Step, failure: Failure, idempotent: bool | None, attempt: int, seed: str) -> float | None:
    """The wait before the attempt after this one, or None if there is to be none."""
    wanted = not step.retry_on or not {failure.type, *failure.bases}.isdisjoint(step.retry_on)
    safe = idempotent is not False or failure.harmless
    if attempt > step.retries or not (failure.retryable and wanted and safe) or _asks_too_much(step, failure):
        return None
    try:
        delay = min(step.retry_delay_seconds * float(step.retry_backoff) ** (attempt - 1), step.retry_max_delay_seconds)
    except OverflowError:
        delay = step.retry_delay_seconds and step.retry_max_delay_seconds
    # The jitter differs from run to run and element to element, yet replays the same.
    jitter = crc32(f"{seed}:{attempt}".encode(errors="replace")) / 2**32 / 10
    return max(delay * (1 + jitter), failure.retry_after or 0)


def given_up(step: Step, failure: Failure, idempotent: bool | None, path: str, can_resume: bool) -> Failure:
    """The last attempt's failure, with the reason for stopping where that would be a surprise."""
    if is_unknown(failure, idempotent):
        what, path = ("call", failure.held_up_by) if failure.held_up_by else ("step", path)
        note = f"the outcome is unknown: the {what} may have taken effect, so it is not run again"
        failure = failure._replace(outcome_unknown=True, again_from=path if can_resume else "")
    elif step.retries and _asks_too_much(step, failure):
        note = f"not retried: the wait asked for, {failure.retry_after:g} s, exceeds retry_max_delay_seconds"
    else:
        return failure
    return failure._replace(message=f"{failure.message} ({note})")


def _asks_too_much(step: Step, failure: Failure) -> bool:
    return (failure.retry_after or 0) > step.retry_max_delay_seconds
