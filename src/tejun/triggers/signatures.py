"""The ways in which a webhook's request can prove itself, and their index."""

import hmac
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tejun.plugins import Registry

from .http import TriggerRequest


class SignatureScheme(NamedTuple):
    """A value of a webhook's `verify`. The page shows its `description`, such as "signed by GitHub".

    `verify(proof, secret, request)` tells whether a request is genuine, where `proof` is the value of its `header`.

    A provider that may send an event again says how to know it: `delivery_ids(request)` gives the ids of what a
    request brings, and `event_id` names the field that holds the id in an element of `each`. Such an event then
    starts one run, with no `dedupe` written.
    """

    header: str
    description: str
    verify: Callable[[str, str, TriggerRequest], bool]
    delivery_ids: Callable[[TriggerRequest], Iterable[str | None]] = lambda request: ()
    event_id: str = ""


SCHEMES: Registry[SignatureScheme] = Registry(
    "tejun.signatures",
    {
        "github": "tejun.triggers.signatures:GITHUB",
        "line": "tejun.connectors.line:SIGNATURE",
        "token": "tejun.triggers.signatures:TOKEN",
    },
)


def same_text(given: str, expected: str) -> bool:
    """Whether two texts are equal. It takes constant time, so a caller cannot guess a secret piece by piece."""
    return hmac.compare_digest(given.encode(errors="surrogatepass"), expected.encode(errors="surrogatepass"))


def body_hmac(secret: str, request: TriggerRequest) -> bytes:
    """The HMAC-SHA256 of the request's body."""
    return hmac.digest(secret.encode(errors="surrogateescape"), request.body, "sha256")


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


GITHUB = SignatureScheme(
    "X-Hub-Signature-256",
    "signed by GitHub",
    lambda proof, secret, request: same_text(proof, f"sha256={body_hmac(secret, request).hex()}"),
    delivery_ids=lambda request: [request.headers.get("x-github-delivery")],
)

TOKEN = SignatureScheme(
    "Authorization",
    "with a token",
    lambda proof, secret, request: same_text(bearer_token(proof), secret),
)
