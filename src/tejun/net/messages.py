"""A request, its reply, and the error that a failing status stands for."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import NamedTuple
from urllib.parse import SplitResult

from tejun.tasks.errors import PermanentError, RetryableError

_TITLE = re.compile(r"<title>([^<]*)</title>", re.IGNORECASE)


class HttpError(Exception):
    """The request failed, but the server may have acted on it."""


class Response(NamedTuple):
    """A whole reply. Header names are in lower case, and repeated headers are joined by commas."""

    status: int
    headers: dict[str, str]
    body: bytes
    request: str
    """What was asked, fit for a message: the method and the URL without secrets, credentials or query."""
    follows_write: bool = False
    """A request that writes was accepted and redirected here, so it took effect whatever `status` is."""


class Request(NamedTuple):
    method: str
    url: SplitResult
    headers: dict[str, str]
    body: bytes | None
    shown: str
    """The URL as messages give it."""

    @property
    def only_reads(self) -> bool:
        return self.method in ("GET", "HEAD", "OPTIONS")

    def __str__(self) -> str:
        return f"{self.method} {self.shown}"


def status_error(response: Response, detail: str | None = None) -> Exception:
    """The error to raise for a failing status. `detail` is the service's reason; by default, the body."""
    if detail is None:
        text = response.body.decode(errors="replace")
        if "html" in response.headers.get("content-type", "") and (title := _TITLE.search(text)):
            text = title[1]
        detail = " ".join(text.split(maxsplit=60)[:60])
        # Cut between words only: a secret that the server echoes is masked only when it is whole.
        if len(detail) > 400:
            detail = detail[:400].rpartition(" ")[0] + " …"
    status = f"{response.status} {responses.get(response.status, '')}".strip()
    message = f"{response.request} answered {status}" + (f": {detail.strip()}" if detail else "")
    if response.follows_write:
        return HttpError(message)
    if response.status in (408, 429, 503):
        return RetryableError(message, retry_after=retry_after(response.headers))
    return HttpError(message) if response.status >= 500 else PermanentError(message)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply's `Retry-After` asks for, as a number or a date; None if it says neither."""
    value = headers.get("retry-after", "")
    try:
        date = parsedate_tz(value)
        seconds = mktime_tz(date) - time.time() if date else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
