"""OpenAI's chat completions, which Ollama, llama.cpp, vLLM and many others speak too."""

import re
from base64 import b64decode
from typing import ClassVar
from urllib.parse import urlsplit

from tejun.language import to_text
from tejun.net.messages import Response, retry_after
from tejun.tasks.errors import PermanentError

from .messages import AnswerError, ChatRequest, Json, Message, Refusal, Reply, ToolCall, ToolResult, cut_off
from .model import Model, sum_counts
from .pictures import Picture, media_type_of
from .schemas import closed, walk

_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)", re.DOTALL)
# How compatible servers end an answer, under status 200, that failed half-way.
_BROKEN_OFF = {
    "error",  # vLLM, OpenRouter, Mistral
    "abort",  # vLLM
    "repetition",  # vLLM
    "aborted",  # DeepSeek
    "insufficient_system_resource",  # DeepSeek
}


class OpenAI(Model):
    """A `Model` that speaks chat completions. For a compatible service, subclass it and set the constants."""

    KEY_VARIABLE = "OPENAI_API_KEY"
    URL_VARIABLE = "OPENAI_BASE_URL"
    DEFAULT_URL = "https://api.openai.com/v1"
    NAME_PREFIXES: ClassVar[tuple[str, ...]] = ("gpt-",)

    def start_conversation(self, request: ChatRequest) -> Json:
        is_openai = self.base_url == OpenAI.DEFAULT_URL
        options: Json = {
            "temperature": request.temperature,
            # Other servers may silently ignore the newer name.
            "max_completion_tokens" if is_openai else "max_tokens": request.max_tokens,
        }
        if request.tools:
            functions = [
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            ]
            options["tools"] = [{"type": "function", "function": function} for function in functions]
        elif request.schema and request.schema.get("type") == "object":
            options["response_format"] = _response_format(request.schema)
        # Other servers ignore the format, or enforce it without showing it to the model.
        shows_schema = is_openai and "response_format" in options
        system = request.system if shows_schema else request.system_with_schema()
        messages = [{"role": "system", "content": system}] if system else []
        conversation = {"model": self.name, "messages": [*messages, *map(_turn, request.messages)]}
        return conversation | {name: value for name, value in options.items() if value is not None}

    def reply(self, conversation: Json) -> Reply:
        try:
            message, reply = self.post(self._url("chat/completions"), conversation, _read)
        except PermanentError as error:
            # A gateway to OpenAI's own models, some of which insist on the newer name.
            if "max_tokens" not in conversation or "max_completion_tokens" not in str(error):
                raise
            conversation["max_completion_tokens"] = conversation.pop("max_tokens")
            return self.reply(conversation)
        conversation["messages"].append(message)
        return reply

    def add_tool_results(self, conversation: Json, results: list[ToolResult]) -> None:
        conversation["messages"] += [
            {"role": "tool", "tool_call_id": call.id, "content": f"Error: {text}" if failed else text}
            for call, text, failed in results
        ]

    def draw(self, prompt: str, aspect_ratio: tuple[int, int] | None) -> Picture:
        size = {"size": _size(*aspect_ratio)} if aspect_ratio else {}
        request = {"model": self.name, "prompt": prompt, **size}
        return self.post(self._url("images/generations"), request, _picture)

    def headers(self) -> dict[str, str]:
        key = self.required_key() if self.base_url == self.DEFAULT_URL else self.key
        return {"authorization": f"Bearer {key}"} if key else {}

    def count_tokens(self, body: Json) -> tuple[int, int]:
        usage = body.get("usage")
        return (
            sum_counts(usage, "prompt_tokens") or sum_counts(usage, "input_tokens"),
            sum_counts(usage, "completion_tokens") or sum_counts(usage, "output_tokens"),
        )

    def is_out_of_quota(self, error: Json) -> bool:
        return "insufficient_quota" in (error.get("type"), error.get("code"))

    def retry_after(self, response: Response, error: Json) -> float | None:
        milliseconds = retry_after(response, "retry-after-ms")
        return super().retry_after(response, error) if milliseconds is None else milliseconds / 1000

    def _url(self, path: str) -> str:
        base = self.base_url.removesuffix("/chat/completions")  # Servers' manuals often give the whole address.
        return f"{base}{'' if urlsplit(base).path else '/v1'}/{path}"


def _turn(message: Message) -> Json:
    pictures = [
        {"type": "image_url", "image_url": {"url": f"data:{each.media_type};base64,{each.base64}"}}
        for each in message.pictures
    ]
    content = [*pictures, {"type": "text", "text": message.text}] if pictures else message.text
    return {"role": message.role, "content": content}


def _response_format(schema: Json) -> Json:
    """Strict where that changes no meaning: it allows no optional property and no open list or map."""
    strict = closed(schema)
    if strict and any({*part.get("properties", ())} - {*part.get("required", ())} for part in walk(strict)):
        strict = None
    described = {"name": "answer", "schema": strict or schema, "strict": bool(strict)}
    return {"type": "json_schema", "json_schema": described}


def _read(body: Json) -> tuple[Json, Reply]:
    choice = body["choices"][0]
    message, reason = choice["message"], choice.get("finish_reason")
    if message.get("refusal") or reason == "content_filter":
        raise Refusal(f"the model refused: {message.get('refusal') or reason}")
    if reason in ("length", "model_length"):  # The second is Mistral's.
        raise cut_off(reason)
    if reason in _BROKEN_OFF or choice.get("error"):
        raise AnswerError(f"the model did not finish its answer ({to_text(choice.get('error') or reason)})")
    calls = [
        ToolCall(call.get("id"), str(call["function"]["name"]), call["function"].get("arguments"))
        for call in message.get("tool_calls") or ()
    ]
    text = message.get("content") or ""
    if isinstance(text, list):  # Some servers send parts, with the thinking among them.
        text = "".join(part["text"] for part in text if part["type"] == "text")
    return message, Reply(_THINKING.sub("", text), calls)


def _size(width: int, height: int) -> str:
    """Pixels for an aspect ratio. Both edges must be multiples of 16."""
    longer = 1024 if width == height else 1536
    return "x".join(str(round(longer * edge / max(width, height) / 16) * 16) for edge in (width, height))


def _picture(body: Json) -> Picture:
    data = b64decode(body["data"][0]["b64_json"])
    return Picture(data, media_type_of(data) or f"image/{body['output_format']}")
