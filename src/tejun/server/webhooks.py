"""From a request to runs: verify it, split it into events, drop the unwanted and the repeated, store the rest."""

import base64
import hmac
import logging
from collections.abc import Iterator
from typing import Any

from flask import Request
from werkzeug.exceptions import BadRequest, NotFound, ServiceUnavailable, Unauthorized

from tejun.control.pool import Admission, Dispatcher
from tejun.control.workflow_folder import WorkflowFolder
from tejun.language import ExpressionError, Webhook, describe, is_true, to_text
from tejun.storage.store import Store

from .access import bearer_token, same_text
from .batches import Batches
from .bodies import parse_body
from .triggers import Trigger, is_new, secrets_of, value_of

log = logging.getLogger(__name__)

_PROOFS = {"github": "X-Hub-Signature-256", "line": "X-Line-Signature", "token": "Authorization"}


class _Headers(dict[str, str]):
    """Has its names in lower case, and finds them in any."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(str(name).lower())


def secret_of(trigger: Trigger[Webhook]) -> str:
    """The trigger's secret, or "" if it is not set."""
    try:
        return to_text(value_of(trigger.rule.secret, {"secrets": secrets_of(trigger.runner.definition)}))
    except ExpressionError:
        return ""


class Webhooks:
    def __init__(self, library: WorkflowFolder, dispatcher: Dispatcher, batches: Batches, store: Store) -> None:
        self._library = library
        self._dispatcher = dispatcher
        self._batches = batches
        self._store = store
        self._unset: set[tuple[str, str]] = set()

    def warn_of_unset_secrets(self) -> None:
        unset = {(each.file, each.rule.webhook) for each in self._library.triggers(Webhook) if not secret_of(each)}
        for file, name in sorted(unset - self._unset):
            log.warning("%s refuses /hooks/%s: its secret is not set", file, name)
        self._unset = unset

    def receive(self, name: str, request: Request) -> list[str]:
        """Store all that the request starts, or nothing, and return the ids of the new runs."""
        triggers = self._verified(name, request)
        described = _describe(request)
        try:
            events = [(trigger, names) for trigger in triggers for names in _events(trigger.rule, described)]
            with self._dispatcher.admitting() as admission:
                for trigger, names in events:
                    self._admit(admission, trigger, names)
        except ExpressionError as error:
            if "json" not in described and (error.unset or ())[:2] == ("request", "json"):
                parse_body(request.get_data())  # Says why there is none.
            raise BadRequest(f"the request does not fit the trigger: {error}") from None
        return [job.run_id for job in admission.jobs]

    def _verified(self, name: str, request: Request) -> list[Trigger[Webhook]]:
        listening = [each for each in self._library.triggers(Webhook) if each.rule.webhook == name]
        if not listening:
            raise NotFound("no workflow has a webhook of this name")
        armed = [(each, secret) for each in listening if (secret := secret_of(each))]
        if not armed:
            raise ServiceUnavailable("the secret of this webhook is not set on the server", retry_after=60)
        verified = [each for each, secret in armed if _is_genuine(each.rule.verify, secret, request)]
        if not verified:
            raise Unauthorized(f"the {_PROOFS[armed[0][0].rule.verify]} header is missing or wrong")
        return verified

    def _admit(self, admission: Admission, trigger: Trigger[Webhook], names: dict[str, Any]) -> None:
        rule = trigger.rule
        key = value_of(rule.dedupe, names)
        if key not in (None, "") and not is_new(self._store, trigger, key):
            return
        if rule.batch:
            admission.require_room(self._batches.count(trigger))
            self._batches.add(trigger, value_of(rule.batch.key, names), names["event"])
        else:
            admission.start(trigger.runner, value_of(rule.inputs, names), trigger.origin)


def _is_genuine(method: str, secret: str, request: Request) -> bool:
    if method == "token":
        return same_text(bearer_token(request), secret)
    digest = hmac.digest(secret.encode(errors="surrogateescape"), request.get_data(), "sha256")
    expected = f"sha256={digest.hex()}" if method == "github" else base64.b64encode(digest).decode()
    return same_text(request.headers.get(_PROOFS[method], ""), expected)


def _describe(request: Request) -> dict[str, Any]:
    """What expressions read as `request`. Credentials are left out, so that none reaches the journal."""
    headers = {name.lower(): value for name, value in request.headers}
    described = {
        "headers": _Headers({name: headers[name] for name in headers if name not in ("authorization", "cookie")}),
        "query": request.args.to_dict(),
        "text": request.get_data(as_text=True),
    }
    try:
        return described | {"json": parse_body(request.get_data())}
    except BadRequest:
        if request.is_json and request.get_data():
            raise
        return described


def _events(rule: Webhook, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The names that expressions see for each wanted event. Without `each`, the body is the one event."""
    events = [request.get("json", request["text"])]
    if rule.each is not None:
        events = value_of(rule.each, {"request": request})
        if not isinstance(events, list):
            raise BadRequest(f"the request does not fit the trigger: `each` needs a list, not {describe(events)}")
    for event in events:
        names = {"request": request, "event": event}
        if rule.condition is None or is_true(value_of(rule.condition, names, as_condition=True)):
            yield names
