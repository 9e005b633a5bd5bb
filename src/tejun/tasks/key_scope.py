"""Keeps a service's key, read from the environment, from going to an address that a step makes up."""

import os
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from .errors import PermanentError
from .step_check import StepCheck


class KeyScope(NamedTuple):
    """Where the key in `key_variable` may go: to the service's `urls`, the address in `url_variable`, or loopback.

    A step with any other `base_url` gives its own key, as the input `key_input`. `full_url` completes an
    address that may be written short.
    """

    key_variable: str
    key_input: str
    url_variable: str
    urls: tuple[str, ...]
    full_url: Callable[[str], str] = str

    def require(self, base_url: str | None, key: str | None) -> None:
        """Given a step's inputs, raise `PermanentError` if it has no `key` and its `base_url` is out of scope."""
        if not (key or self._covers(base_url)):
            raise PermanentError("; ".join(self._problem()))

    def check(self, step: StepCheck) -> None:
        """Warn of a step whose `base_url` is outside the scope, and which gives no key."""
        base_url = step.inputs.get("base_url")
        if isinstance(base_url, str) and not step.has(self.key_input) and not self._covers(base_url):
            # Only a warning, since the run's environment may name this very address.
            step.report("base_url", *self._problem(), rule="missing-credential", severity="warning")

    def _problem(self) -> tuple[str, str]:
        return (
            f"{self.key_variable} is not sent to this `base_url`, which is not the service's own address",
            f"give `{self.key_input}: ${{secrets.NAME}}` (or `{self.key_input}: none` if the server needs no key), "
            f"or set {self.url_variable} to the address",
        )

    def _covers(self, base_url: str | None) -> bool:
        if not base_url:
            return True
        with suppress(ValueError):  # An address that does not parse is nobody's.
            scheme, host, port = self._origin(base_url)
            return (
                any(
                    (scheme, port) == (own_scheme, own_port) and f".{host}".endswith(f".{own_host}")
                    for own_scheme, own_host, own_port in map(self._origin, self.urls)
                )
                or _is_loopback(host)
                or (scheme, host, port) == self._origin(os.environ.get(self.url_variable) or self.urls[0])
            )
        return False

    def _origin(self, url: str) -> tuple[str, str, int]:
        parts = urlsplit(self.full_url(url.strip()))
        return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
