"""What a provider's adapter must do, and the HTTP call that they all share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypedDict, TypeVar

from tejun.net import Response, retry_after, send, status_error
from tejun.net.services import address, credential, json_object, missing, unexpected
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError

from .messages import ChatRequest, Json, Reply, ToolResult
from .pictures import Picture

T = TypeVar("T")

MAX_CONTINUATIONS = 16
"""How often a provider may pause in the middle of one answer."""


class TokenUsage(TypedDict):
    input_tokens: int
    output_tokens: int
    cost: float | None


class Model(ABC):
    """One model at one address. A subclass speaks a provider's protocol.

    A conversation is the body of its next request: `begin` makes it, and `reply` and `add_results` extend
    it. The model's own turns go back exactly as they came, since providers sign them.
    """

    KEY_VARIABLE: ClassVar[str]
    URL_VARIABLE: ClassVar[str]
    DEFAULT_URL: ClassVar[str]

    def __init__(
        self, ctx: Context, full_name: str, usage: TokenUsage, base_url: str | None = None, api_key: str | None = None
    ) -> None:
        self.ctx = ctx
        self.full_name = full_name
        self.name = full_name.partition("/")[2]
        self.usage = usage
        self.base_url = address(base_url, self.URL_VARIABLE, self.DEFAULT_URL)
        self.key = credential(ctx, api_key, self.KEY_VARIABLE)
        self.has_acted = False
        """Whether a tool has run at its request."""

    @abstractmethod
    def begin(self, question: ChatRequest) -> Json: ...

    @abstractmethod
    def reply(self, conversation: Json) -> Reply:
        """The model's next whole turn. Raises if it is refused, cut off or broken."""

    @abstractmethod
    def add_results(self, conversation: Json, results: list[ToolResult]) -> None: ...

    def draw(self, prompt: str, aspect_ratio: tuple[int, int] | None) -> Picture:
        raise PermanentError("this provider makes no pictures; use a gemini/ or openai/ model")

    @abstractmethod
    def headers(self) -> dict[str, str]: ...

    @abstractmethod
    def tokens(self, body: Json) -> tuple[int, int]:
        """The input and output tokens that a reply was billed for."""

    @abstractmethod
    def is_exhausted(self, error: Json) -> bool:
        """Whether an error is about credit or a long quota, which no retry outlasts."""

    def asked_wait(self, response: Response, error: Json) -> float | None:
        return retry_after(response.headers)

    def required_key(self) -> str:
        if not self.key:
            raise missing(self.KEY_VARIABLE, "api_key")
        return self.key

    def post(self, url: str, request: Json, read: Callable[[Json], T]) -> T:
        """Make one call within the budget, count what it spent, and only then `read` the reply."""
        self.ctx.check_budget(self.full_name)
        headers = {"content-type": "application/json", **self.headers()}
        response = send(self.ctx, "POST", url, headers=headers, body=json.dumps(request).encode())
        body = json_object(response)
        try:
            # Some gateways report their upstream's failure under status 200.
            if response.status >= 300 or body.get("error"):
                raise self._error(response, body)
            if body:
                self._record(*self.tokens(body))
                return read(body)
        except (LookupError, TypeError, AttributeError, ValueError):
            pass  # JSON of another shape is no better than HTML.
        if response.status >= 300:
            raise status_error(response)
        raise RetryableError(unexpected(response, "a model's reply"))

    def _record(self, input_tokens: int, output_tokens: int) -> None:
        if not (input_tokens or output_tokens):
            self.ctx.log(f"{self.full_name} reported no token counts, so no budget counts this call")
        cost = self.ctx.record_usage(self.full_name, input_tokens, output_tokens)
        self.usage["input_tokens"] += input_tokens
        self.usage["output_tokens"] += output_tokens
        if cost is not None:
            self.usage["cost"] = cost + (self.usage["cost"] or 0)

    def _error(self, response: Response, body: Json) -> Exception:
        error = body.get("error") or body
        error = error if isinstance(error, dict) else {"message": error}
        message = str(status_error(response, str(error["message"]) if error.get("message") else None))
        passing = response.status in (200, 408, 409, 429) or response.status >= 500
        advice = response.headers.get("x-should-retry")
        if self.is_exhausted(error) or advice == "false" or not (passing or advice == "true"):
            return PermanentError(message)
        return RetryableError(message, retry_after=self.asked_wait(response, error))


def count(usage: Json | None, *names: str) -> int:
    """The sum of some token counts, any of which may be absent."""
    return sum(max(int((usage or {}).get(name) or 0), 0) for name in names)
