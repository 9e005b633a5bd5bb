"""Tells a tool call that a model wrote as text, and that its server did not recognise, from an answer."""

import re
from collections.abc import Container
from contextlib import suppress
from typing import Any

from tejun.models.messages import ChatRequest

from .answers import outermost_values, parse_json

# How the common families of models mark a call. After a backtick, the mark is only being talked about.
_MARK = re.compile(
    r"(?<!`)(<[|｜]?(?:\w+:)?(?:tool|function)[_▁]?calls?\b|<[|｜]tool[_▁]calls?[_▁]|<tool_use>|<function="
    r"|<invoke name=|<\|python_tag\|>|\[TOOL_(?:CALLS|REQUEST)]|```tool_(?:code|call)|\bto=functions\.)"
)
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_OTHER_KEYS = ("arguments", "parameters", "args", "input", "tool_input", "action_input", "type", "id")


def is_tool_call(text: str, request: ChatRequest) -> bool:
    tools = {tool.name for tool in request.tools}
    name = rf"(?:functions\.)?(?:{'|'.join(map(re.escape, tools))})"
    as_code_or_xml = rf"(?:```\w*\n)?(?:\[?{name}\(.*\)]?|<{name}>.*</{name}>)(?:\n```)?"
    as_action = rf"(?m)^Action: *{name}\s+Action Input:"
    if _MARK.search(text) or re.fullmatch(as_code_or_xml, text.strip(), re.DOTALL) or re.search(as_action, text):
        return True
    asked_for = (request.schema or {}).get("properties", ())
    for span in outermost_values(text):
        with suppress(ValueError, RecursionError):
            if _is_call(parse_json(text[span]), tools, asked_for):
                return True
    return False


def _is_call(value: Any, tools: Container[str], asked_for: Container[str]) -> bool:
    if isinstance(value, list):
        return any(_is_call(each, tools, asked_for) for each in value)
    if not isinstance(value, dict) or all(key in asked_for for key in value):
        return False
    if any(_is_call(value.get(key), tools, ()) for key in ("function", "function_call", "tool_call", "tool_calls")):
        return True
    names_tool = any(str(value[key]).removeprefix("functions.") in tools for key in _NAME_KEYS if key in value)
    return names_tool and value.keys() <= {*_NAME_KEYS, *_OTHER_KEYS}
