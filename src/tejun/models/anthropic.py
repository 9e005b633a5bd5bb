"""Anthropic's Messages API."""

from urllib.parse import urlsplit

from .messages import AnswerError, ChatRequest, Json, Message, Refusal, Reply, ToolCall, ToolResult, cut_off
from .model import MAX_CONTINUATIONS, Model, sum_counts
from .schemas import closed, has_plain_refs, walk

VERSION = "2026-10-21"
DEFAULT_MAX_TOKENS = 8192
"""The protocol demands a limit."""
MAX_OPTIONAL_PROPERTIES, MAX_UNIONS = 24, 16
"""In a schema for the JSON mode."""

_OUT_OF_QUOTA = ("spend_limit_reached", "billing_unavailable", "billing_required")


class Anthropic(Model):
    KEY_VARIABLE = "ANTHROPIC_API_KEY"
    URL_VARIABLE = "ANTHROPIC_BASE_URL"
    DEFAULT_URL = "https://api.anthropic.com"
    NAME_PREFIXES = ("claude-",)

    def start_conversation(self, request: ChatRequest) -> Json:
        if request.temperature is not None:
            # Not an error, so that one step can fall back from a model that takes it.
            self.ctx.log(f"{self.full_name} takes no `temperature`, so it is left out")
        conversation: Json = {
            "model": self.name,
            "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
            "messages": [_turn(message) for message in request.messages],
        }
        output: Json = {}
        if effort := request.reasoning_effort:
            output["effort"] = "low" if effort in ("none", "minimal") else effort
        if request.tools:
            conversation["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        elif request.schema and (schema := _enforceable(request.schema)):
            output["format"] = {"type": "json_schema", "schema": schema}
        if output:
            conversation["output_config"] = output
        system = request.system if "format" in output else request.system_with_schema()
        if system:
            conversation["system"] = system
        return conversation

    def reply(self, conversation: Json) -> Reply:
        blocks: list[Json] = []

        def read(body: Json) -> Reply | None:
            _check_ending(body.get("stop_reason"))
            blocks.extend(body["content"])
            conversation["messages"].append({"role": "assistant", "content": body["content"]})
            if body.get("stop_reason") == "pause_turn":
                return None
            text = "".join(block["text"] for block in blocks if block["type"] == "text")
            uses = [block for block in blocks if block["type"] == "tool_use"]
            return Reply(text, [ToolCall(use["id"], str(use["name"]), use.get("input")) for use in uses])

        url = self.url_of(f"{urlsplit(self.base_url).path.removesuffix('/v1')}/v1/messages")
        for _ in range(MAX_CONTINUATIONS):
            if reply := self.post(url, conversation, read):
                return reply
        raise cut_off(f"still unfinished after {MAX_CONTINUATIONS} parts")

    def add_tool_results(self, conversation: Json, results: list[ToolResult]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}
            for call, text, failed in results
        ]
        conversation["messages"].append({"role": "user", "content": blocks})

    def headers(self) -> dict[str, str]:
        return {"x-api-key": self.required_key(), "anthropic-version": VERSION}

    def count_tokens(self, body: Json) -> tuple[int, int]:
        usage = body.get("usage")
        return (
            sum_counts(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
            sum_counts(usage, "output_tokens"),
        )

    def is_out_of_quota(self, error: Json) -> bool:
        details = error.get("details")
        return isinstance(details, dict) and str(details.get("error_code")).endswith(_OUT_OF_QUOTA)


def _enforceable(schema: Json) -> Json | None:
    """The schema for the JSON mode, or None if that would refuse it."""
    strict = closed(schema)
    if not (strict and has_plain_refs(strict)):
        return None
    parts = list(walk(strict))
    optional = sum(len({*part.get("properties", ())} - {*part.get("required", ())}) for part in parts)
    unions = sum("anyOf" in part or isinstance(part.get("type"), list) for part in parts)
    has_nested_choice = any(isinstance(choice, dict | list) for part in parts for choice in part.get("enum", ()))
    return None if optional > MAX_OPTIONAL_PROPERTIES or unions > MAX_UNIONS or has_nested_choice else strict


def _turn(message: Message) -> Json:
    pictures = [
        {"type": "image", "source": {"type": "base64", "media_type": each.media_type, "data": each.base64}}
        for each in message.pictures
    ]
    return {"role": message.role, "content": message.content(pictures, {"type": "text", "text": message.text})}


def _check_ending(reason: str | None) -> None:
    if reason == "refusal":
        raise Refusal("the model refused to answer")
    if reason in ("max_tokens", "model_context_window_exceeded"):
        raise cut_off(reason)
    if reason == "schema_enforcement_failed":
        raise AnswerError(f"the model did not keep to the schema ({reason})")
