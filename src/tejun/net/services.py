"""What the tasks that call a hosted service have in common."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError
from tejun.tasks.secrets import read_secret

from . import Response

SHORTEST_KEY = 8
"""A shorter one is a placeholder for a local server, such as "none", and masking that word would do harm."""


def credential(ctx: Context, given: str | None, variable: str) -> str:
    """The key given as an input, or else the secret `variable`, or else "". From now on it is masked."""
    if not given:
        found = (read_secret(variable) or "").strip()
        # A real key comes through the run, which masks it, and where a workflow test may replace it.
        return found if 0 < len(found) < SHORTEST_KEY else (ctx.secret(variable) or "").strip()
    if len(given) >= SHORTEST_KEY:
        ctx.hide(given)
    return given.strip()


def missing(variable: str, name: str) -> PermanentError:
    return PermanentError(f"{variable} is not set; set that environment variable, or give the input `{name}`")


def address(given: str | None, variable: str, default: str) -> str:
    """A service's base URL: the input, or else the environment's, or else the service's own."""
    return (given or os.environ.get(variable) or default).strip().rstrip("/")


def json_object(response: Response) -> dict[str, Any]:
    """The reply's JSON object; empty for anything else, such as a gateway's HTML."""
    try:
        parsed = json.loads(response.body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(parsed, list) and len(parsed) == 1:  # Google sometimes wraps an error so.
        [parsed] = parsed
    return parsed if isinstance(parsed, dict) else {}


def unexpected(response: Response, wanted: str) -> str:
    """The message for a successful status whose body is not the service's."""
    kind = response.headers.get("content-type", "no content type").partition(";")[0]
    return (
        f"{response.request} answered {response.status}, but not with {wanted} "
        f"({kind}, {len(response.body):,} bytes); check the base URL and any gateway in between"
    )


@contextmanager
def mark_partial_effects(any_so_far: bool) -> Iterator[None]:
    """Keep an error raised inside from claiming that nothing took effect, if something has."""
    try:
        yield
    except (PermanentError, RetryableError) as error:
        if any_so_far:
            error.harmless = False
        raise
