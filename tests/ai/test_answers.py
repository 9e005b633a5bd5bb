import subprocess
import sys

import pytest
from support.one_step import failure_of, outputs_of
from support.standins import CutOff

FIELDS = {"title": "string", "stars": "integer"}
RIGHT = '{"title": "Use ```py``` {fences}", "stars": 4}'


@pytest.mark.parametrize(
    "answer",
    [
        RIGHT,
        f"```json\n{RIGHT}\n```",
        f"```JSON\r\n{RIGHT}\r\n```\r\n",
        f"Sure! Here it is [as asked]:\n{RIGHT}\nAnything else? [1]",
        f'<think>Perhaps {{"title": "Draft", "stars": 1}}, or {{"title</think>\n{RIGHT}',
        f'First I had {{"title": "Draft", "stars": 1}}, but {{on reflection}} it\'s\n{RIGHT}',
        f'```\n{RIGHT}\n```\nA bad one would be {{"title": "Bad", "stars": 0}}.',
        RIGHT.replace("4", '"4", "extra": true'),
    ],
)
def test_the_json_is_found(services, answer):
    services.openai.answers = [answer]
    data = outputs_of("llm", model="openai/m", prompt="Rate it.", fields=FIELDS)["data"]
    assert data == {"title": "Use ```py``` {fences}", "stars": 4}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("", "empty"),
        ("<think>Hmm, so", "empty"),
        ("I would say four.", "holds no JSON"),
        (f'{{"draft": {RIGHT}, "title": "Cu', "broken or cut off"),
        (f'{{"a": oops, "draft": {RIGHT}}}', "broken or cut off"),
        (f'A draft: {RIGHT} The answer: {{"title": "Cu', "broken or cut off"),
        ('{"title": "A", "stars": NaN}', "NaN is not"),
        ('{"title": "A", "stars": 1e999}', "1e999 is not a finite number"),
        ('{"title": "A"}', 'the field "stars" is required'),
        ('{"title": null, "stars": "many"}', '"stars" must be a whole number'),
        (f"[{RIGHT}]", "must be a map"),
        pytest.param('{"a":' * 100_000, "broken or cut off", id="deep"),
        pytest.param('{"a": "' + '\\"' * 500_000, "broken or cut off", id="long"),
    ],
)
def test_an_unfit_answer_fails_the_attempt_and_may_be_retried(services, answer, message):
    services.openai.answers = [answer]
    failure = failure_of("llm", {"retries": 1}, model="openai/m", prompt="Rate it.", fields=FIELDS)
    assert failure.type == "AnswerError"
    assert message in failure.message
    assert len(services.openai.requests) == 2


def test_a_cut_off_answer_fails_even_if_it_parses(provider):
    provider.answers = [CutOff(RIGHT)]
    assert "raise `max_tokens`" in failure_of("llm", model=provider.model, prompt="Hi", fields=FIELDS).message


def test_fields_have_choices_defaults_and_open_types(provider):
    fields = {
        "mood": {"type": "string", "enum": ["no", "yes"], "description": "As in ${mood}"},
        "note": {"default": "none"},
        "tags": "array",
        "more": "object",
    }
    provider.answers = [{"mood": "no", "tags": [{"a": 1}], "more": {"b": 2}}, {"mood": "so-so"}]
    data = outputs_of("llm", model=provider.model, prompt="Hi", fields=fields)["data"]
    assert data == {"mood": "no", "note": "none", "tags": [{"a": 1}], "more": {"b": 2}}
    assert b"As in ${mood}" in provider.requests[0].body
    assert "must be one of" in failure_of("llm", model=provider.model, prompt="Hi", fields=fields).message


def test_a_schema_is_fitted_to_the_provider_and_checked_whole(provider):
    book = {
        "type": "object",
        "properties": {"pattern": {"type": "string", "pattern": "^[A-Z]"}, "year": {"type": "integer", "minimum": 0}},
        "required": ["pattern", "year"],
    }
    schema = {
        "type": "object",
        "properties": {"books": {"type": "array", "items": {"$ref": "#/$defs/book"}}},
        "required": ["books"],
        "$defs": {"book": book},
    }
    good, bad = ({"books": [{"pattern": name, "year": 1}]} for name in ("Emma", "emma"))
    provider.answers = [good, bad]
    assert outputs_of("llm", model=provider.model, prompt="Hi", schema=schema)["data"] == good
    assert b"^[A-Z]" in provider.requests[0].body
    assert "$.books[0].pattern" in failure_of("llm", model=provider.model, prompt="Hi", schema=schema).message


def test_a_schema_may_ask_for_a_list(provider):
    provider.answers = ['Given {"x": 1}, it is [1, 2].']
    schema = {"type": "array", "items": {"type": "integer"}}
    assert outputs_of("llm", model=provider.model, prompt="Hi", schema=schema)["data"] == [1, 2]


def test_a_remote_ref_is_not_fetched(services):
    services.openai.answers = [{"a": 1}]
    failure = failure_of("llm", model="openai/m", prompt="Hi", schema={"$ref": f"{services.line.url}/s.json"})
    assert (failure.type, services.line.requests) == ("PermanentError", [])


def test_fields_need_no_extra():
    script = """if True:
        import sys, tejun
        sys.modules["jsonschema"] = None
        inputs = {"model": "gemini/m", "prompt": "Hi", "fields": {"n": "integer"}}
        print(tejun.service_registry.get_module("llm")(ctx=tejun.Context(), **inputs)["data"])
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'n': 1}\n"
