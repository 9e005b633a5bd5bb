"""A conversation in which the model may call tools before it answers."""

import re

from tejun.language import describe, to_json
from tejun.models.messages import AnswerError, ChatRequest, Json, ToolCall, ToolResult
from tejun.models.model import Model
from tejun.tasks.channel import Tool
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError

from .answers import parse_json

MAX_RESULT_CHARACTERS = 100_000
LOGGED_CHARACTERS = 500


def find_tools(ctx: Context, names: list[str]) -> list[Tool]:
    """The tools, each under a name of its own that every provider accepts."""
    tools: dict[str, Tool] = {}
    for tool in map(ctx.tool, dict.fromkeys(names)):
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", tool.name)[:50]
        name = name if name[0].isalpha() else f"tool_{name}"
        while name in tools:
            name += "_"
        tools[name] = tool._replace(name=name)
    return list(tools.values())


def run_conversation(model: Model, request: ChatRequest, max_turns: int) -> str:
    """Run the tools that the model calls until it answers, and return its text."""
    conversation = model.start_conversation(request)
    tools = {tool.name: tool for tool in request.tools}
    for turn in range(1, max_turns + 1):
        text, calls = model.reply(conversation)
        if not (calls and tools):
            if not text.strip():
                raise AnswerError("the answer is empty")
            return text
        if turn < max_turns:  # After the last turn, the model would not see the results.
            model.add_tool_results(conversation, [_call_tool(model, tools, call) for call in calls])
    raise PermanentError(f"no answer within `max_turns` ({max_turns}): the model was still calling tools")


def _call_tool(model: Model, tools: dict[str, Tool], call: ToolCall) -> ToolResult:
    """Run one call. Whatever is wrong with it is told to the model, which may do better next turn."""
    ctx = model.ctx
    ctx.raise_if_cancelled()
    ctx.log(_shortened(ctx.mask(f"tool {call.name} {call.arguments_text}"), LOGGED_CHARACTERS))
    try:
        if call.name not in tools:
            raise LookupError(f"there is no such tool; the tools are: {', '.join(tools)}")
        arguments = _arguments(call)
        model.has_run_tools = True
        text, failed = ctx.mask(to_json(tools[call.name].call(arguments))), False
    except Exception as error:
        text, failed = ctx.mask(str(error) or type(error).__name__), True
    ctx.log(f"tool {call.name} {'failed' if failed else 'returned'}: {_shortened(text, LOGGED_CHARACTERS)}")
    return ToolResult(call, _shortened(text, MAX_RESULT_CHARACTERS), failed)


def _arguments(call: ToolCall) -> Json:
    try:
        # A copy, because the original goes back to the provider and a tool may change what it is given.
        arguments = parse_json(call.arguments_text.strip() or "{}")
    except ValueError as error:
        raise ValueError(f"the arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ValueError(f"the arguments must be a JSON object, not {describe(arguments)}")
    return arguments


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters left out)"
