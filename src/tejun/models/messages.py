"""What is said to a model and what it says back, in no provider's own terms."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from tejun.language import to_json
from tejun.tasks.context import Tool
from tejun.tasks.errors import PermanentError, RetryableError

from .pictures import Picture

Json = dict[str, Any]


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    text: str
    pictures: Sequence[Picture] = ()


class ChatRequest(NamedTuple):
    system: str
    messages: list[Message]
    temperature: float | None
    max_tokens: int | None
    schema: Json | None
    tools: list[Tool]

    def system_with_schema(self) -> str:
        """The system prompt for a model that is not held to the schema, and so has to be told it."""
        if self.schema is None:
            return self.system
        rule = f"Give your final answer as JSON alone, fitting this JSON Schema:\n{to_json(self.schema)}"
        return f"{self.system}\n\n{rule}".lstrip()


class ToolCall(NamedTuple):
    id: str | None
    name: str
    arguments: Any
    """A map, or JSON text that may be broken."""

    @property
    def arguments_text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else to_json(self.arguments or {})


class ToolResult(NamedTuple):
    call: ToolCall
    text: str
    failed: bool


class Reply(NamedTuple):
    text: str
    calls: list[ToolCall]


class AnswerError(RetryableError):
    """The model answered, but the answer is of no use. Its next one may be."""


class Refusal(PermanentError):
    """The provider or the model declined the prompt."""


def cut_off(reason: str) -> AnswerError:
    return AnswerError(f"the answer was cut off ({reason}); raise `max_tokens`, or ask for less")
