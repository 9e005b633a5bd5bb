"""The fuzzing target for a model's text."""

from tejun.builtin.llm.answers import shape_of_schema
from tejun.builtin.llm.text_calls import is_tool_call
from tejun.models.messages import AnswerError, ChatRequest
from tejun.models.thinking import without_thinking
from tejun.tasks.channel import Tool

SCHEMA = {"type": "object", "properties": {"mood": {"enum": ["good", "bad"]}, "due": {"format": "date-time"}}}
SHAPE = shape_of_schema(SCHEMA)
REQUEST = ChatRequest("", [], None, None, SCHEMA, [Tool("clock", "", {}, dict)])
ANSWER_SEEDS = [
    b'```json\n{"mood": "bad"}\n```\n</think>\n{"result": {"mood": "Good", "due": "2026-03-01T09:30:00Z"}}',
    b'<think>Hm.</think>[{"function": {"name": "clock", "arguments": {}}}] {"mood": "good"}',
]


def answer(data):
    """Reading gives data that fits, or an `AnswerError`."""
    text = data.decode(errors="replace")
    assert len(without_thinking(text)) <= len(text)
    is_tool_call(text, REQUEST)
    try:
        value = SHAPE.read(text)
    except AnswerError:
        return False
    assert value.get("mood", "good") in ("good", "bad")
    return True
