"""The `webhook` trigger: a signed request brings events."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

from tejun.language import Diagnostic, Key, Workflow, expressions_in
from tejun.language.model import Trigger
from tejun.net.content import is_text, media_type_of

from .driver import Names
from .events import PROVIDER_IDS, EventDriver, EventTrigger
from .http import BodyNotText, CaselessHeaders, RequestRefused, TriggerRequest, parse_body
from .signatures import SCHEMES, SignatureScheme


class WebhookDriver(EventDriver):
    def paths(self) -> tuple[str, ...]:
        return (f"/hooks/{self.trigger.name}",)

    def verify(self, request: TriggerRequest) -> None:
        if request.method != "POST":
            raise RequestRefused(405, "a webhook takes only POST", {"Allow": "POST"})
        if not (secret := self.secret("secret")):
            raise RequestRefused(503, "the secret of this webhook is not set on the server", {"Retry-After": "60"})
        scheme = _scheme_of(self.trigger)
        if not scheme.verify(request.headers.get(scheme.header.lower(), ""), secret, request):
            raise RequestRefused(401, f"the {scheme.header} header is missing or wrong")

    def receive(self, request: TriggerRequest) -> Iterator[Names]:
        scheme, events = _scheme_of(self.trigger), list(self._events_in(request))
        delivery = [each for each in scheme.delivery_ids(request) if each]
        for position, names in enumerate(events):
            event = names["event"]
            if scheme.event_id and isinstance(event, dict) and event.get(scheme.event_id):
                yield {**names, PROVIDER_IDS: [event[scheme.event_id]]}
            else:  # The elements of one request share its ids.
                yield {**names, PROVIDER_IDS: [f"{each} #{position}" if position else each for each in delivery]}

    def _events_in(self, request: TriggerRequest) -> Iterator[Names]:
        # Credentials are left out, so that none reaches the journal.
        headers = {name: value for name, value in request.headers.items() if name not in ("authorization", "cookie")}
        fields: dict[str, Any] = {
            "headers": CaselessHeaders(headers),
            "query": request.query,
            "query_lists": dict(request.query_lists),
        }
        try:
            text = fields["text"] = request.text()
        except BodyNotText:
            if is_text(media_type_of(headers)) or self._reads_events():
                raise
            return self.events(fields, None)  # A picture, say, which only the query or headers describe.
        try:
            fields["json"] = parse_body(text)
        except RequestRefused:
            if text and re.match(r"application/([^;]*\+)?json\s*(;|$)", headers.get("content-type", ""), re.I):
                raise
        return self.events(fields, fields.get("json", text))

    def _reads_events(self) -> bool:
        expressions = expressions_in([self.trigger[key] for key in ("if", "dedupe", "inputs")])
        return bool(self.trigger["batch"]) or any(path[0] == "event" for each in expressions for path in each.reads)

    def facts(self) -> dict[str, Any]:
        secret_is_set = bool(self.secret("secret"))
        more = {"verify": self.trigger["verify"], "secret_is_set": secret_is_set, "batched": self.batched()}
        reads = (path for each in expressions_in(self.trigger["secret"]) for path in each.reads)
        names = [path[1] for path in reads if path[0] == "secrets" and path[1:]]
        return super().facts() | more | {"path": self.paths()[0], "secret_names": names}

    def note(self) -> str:
        batched = self.batched()
        return _scheme_of(self.trigger).description + (f" · {batched} waiting in batches" if batched else "")

    def problem(self) -> str:
        return "" if self.secret("secret") else "its secret is not set"


class Webhook(EventTrigger):
    keys: ClassVar = {
        "webhook": Key("string", "Start a run on `POST /hooks/NAME`.", required=True),
        "verify": Key("string", "How a request proves itself.", required=True, choices=SCHEMES),
        "secret": Key("value", "The signing secret or token, as `${secrets.NAME}`.", required=True),
    }
    secret_keys = ("secret",)
    source = "request"
    fields: ClassVar = {"request": ("json", "text", "query", "query_lists", "headers")}
    driver = WebhookDriver

    @property
    def label(self) -> str:
        return f"POST /hooks/{self.name}"

    def check(self, workflow: Workflow) -> Iterator[Diagnostic]:
        _scheme_of(self)  # A broken plugin is reported now, and not at the first request.
        at = self.node.find("webhook").at
        if not re.fullmatch(r"[\w-][\w.-]*", self.name):
            hint = "it becomes /hooks/NAME, so use letters, digits, _ and -"
            yield Diagnostic(at, "bad-name", "this cannot be the name of a webhook", hint)
        # Triggers may share an address to treat different events differently.
        namesakes = (each for each in workflow.triggers if each.kind == self.kind and each.name == self.name)
        if (first := next(each for each in namesakes if _filters_of(each) == _filters_of(self))) is not self:
            message = f'the webhook "{self.name}" is also on line {first.node.at.line}, so a request runs twice'
            yield Diagnostic(at, "duplicate-webhook", message, "rename this one, or give each its own `if`", "warning")


def _scheme_of(trigger: Trigger) -> SignatureScheme:
    scheme = SCHEMES.find(trigger["verify"])
    if not isinstance(scheme, SignatureScheme):
        raise TypeError(f'the plugin for "verify: {trigger["verify"]}" gives no SignatureScheme')
    return scheme


def _filters_of(trigger: Trigger) -> list[str]:
    return [each.text.strip() for each in expressions_in([trigger["each"], trigger["if"]])]
