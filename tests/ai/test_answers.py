import subprocess
import sys

import pytest
from fuzz.answer_target import ANSWER_SEEDS, answer as answer_target
from hypothesis import given, settings, strategies as st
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


DRAFT = '```json\n{"title": "Draft", "stars": 1}\n```'


@pytest.mark.parametrize("model", ["openai", "ollama", "anthropic"])
@pytest.mark.parametrize(
    "thinking",
    [
        f"Let me try:\n{DRAFT}\nNo.\n</think>\n\n",
        f"{DRAFT}</think>",
        f"Okay.\n<thinking>{DRAFT}</thinking>\n",
        f"<think>One.</think><think>{DRAFT}</think>",
        f"[THINK]{DRAFT}[/THINK]",
        f"<thought>{DRAFT}</thought>",
        f"<reasoning>{DRAFT}</reasoning>",
        f"Okay. <think>{DRAFT}</think>",
        f"{DRAFT} so much for that </think> and the answer is ",
        f"<|START_THINKING|>{DRAFT}<|END_THINKING|>",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>",
    ],
)
def test_a_draft_in_the_thinking_is_not_the_answer(services, model, thinking):
    getattr(services, model).answers = [thinking + '{"title": "Final", "stars": 4}']
    assert outputs_of("llm", model=f"{model}/m", prompt="Hi", fields=FIELDS)["data"] == {"title": "Final", "stars": 4}


@pytest.mark.parametrize(
    "answer",
    [
        '{"tag": "a</think>b"}',
        "It ends with `</think>`, as a rule.",
        "The tag </think> ends it.",
        "Write <think> first and </think>.",
        "Like so:\n```\n<think>\nHm.\n</think>\n```",
    ],
)
def test_an_answer_about_thinking_stays_whole(services, answer):
    services.openai.answers = [answer, f"Hm.\n</think>\n{answer}"]
    assert [outputs_of("llm", model="openai/m", prompt="Hi")["text"] for _ in range(2)] == [answer, answer]


OPTIONAL = [
    {"fields": {"urgent": {"default": False}, "city": {"default": ""}}},
    {"schema": {"type": "object", "properties": {"urgent": {"type": "boolean"}, "city": {"type": "string"}}}},
    {"schema": {"$ref": "#/$defs/a", "$defs": {"a": {"properties": {"urgent": {}, "city": {}}}}}},
]
URGENT = {"urgent": True, "city": "Nara"}


@pytest.mark.parametrize("shape", OPTIONAL)
def test_a_wrapped_answer_is_unwrapped_or_refused(services, shape):
    for answer in ({"result": URGENT}, {"properties": URGENT}, {"response": {"data": URGENT}}):
        services.openai.answers = [answer]
        assert outputs_of("llm", model="openai/m", prompt="Hi", **shape)["data"] == URGENT
    for answer in ({"a": URGENT}, {"result": [URGENT]}, {"city": "", "more": URGENT}, {"city": "", "Urgent": True}):
        services.openai.answers = [answer]
        assert "in place of what was asked for" in failure_of("llm", model="openai/m", prompt="Hi", **shape).message


def test_a_field_may_have_a_wrappers_name(services):
    services.openai.answers = [{"result": URGENT}]
    assert outputs_of("llm", model="openai/m", prompt="Hi", fields={"result": "object"})["data"] == {"result": URGENT}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2026-03-01", "soon"),
        ("date", "2028-02-29", "2026-02-29"),
        ("date-time", "2026-03-01T09:30:00.5+09:00", "2026-03-01"),
        ("time", "09:30:00Z", "25:00:00Z"),
        ("duration", "P1DT2H", "P"),
        ("email", "a.b+c@mail.example", "n/a"),
        ("email", "雪@例え.example", "ask @ann"),
        ("uri", "https://a.example/b?c=%20#d", "see the site"),
        ("hostname", "a-b.example", "not known"),
        ("uuid", "12345678-1234-1234-1234-123456789abc", "1"),
    ],
)
def test_a_format_is_checked(services, name, good, bad):
    ask = {"model": "openai/m", "prompt": "Hi", "schema": {"properties": {"a": {"type": "string", "format": name}}}}
    services.openai.answers = [{"a": good}, {"a": bad}]
    assert outputs_of("llm", **ask)["data"] == {"a": good}
    assert f"at $.a, {bad!r} is not a {name!r}" in failure_of("llm", **ask).message


def test_a_choice_gets_its_own_letter_case_back(services):
    ask = {"model": "anthropic/m", "prompt": "Hi"}
    services.anthropic.answers = [{"a": "In Stock"}, {"a": ["IN STOCK", None]}, {"a": "Ab"}]
    assert outputs_of("llm", **ask, fields={"a": {"enum": ["In stock"]}})["data"] == {"a": "In stock"}
    schema = {"properties": {"a": {"items": {"anyOf": [{"const": "In stock"}, {"type": "null"}]}}}}
    assert outputs_of("llm", **ask, schema=schema)["data"] == {"a": ["In stock", None]}
    assert "must be one of" in failure_of("llm", **ask, fields={"a": {"enum": ["ab", "AB"]}}).message


def test_anthropic_is_shown_required_fields_first(services):
    outputs_of("llm", model="anthropic/m", prompt="Hi", fields={"note": {"type": "string", "default": ""}} | FIELDS)
    sent = services.anthropic.requests[0].json["output_config"]["format"]["schema"]
    assert list(sent["properties"]) == ["title", "stars", "note"]


def holding(part, **more):
    return {"type": "object", "properties": {"a": part}, **more}


@pytest.mark.parametrize(
    ("model", "schema", "answer"),
    [
        ("anthropic", holding({"$ref": "#"}), {"a": {}}),
        ("anthropic", holding({"$ref": "#/$defs/n"}, **{"$defs": {"n": holding({"$ref": "#/$defs/n"})}}), {"a": {}}),
        ("anthropic", holding({"type": "string", "anyOf": [{"type": "string"}]}), {"a": "x"}),
        ("anthropic", {"type": "object", "properties": {f"a{n}": {"type": "string"} for n in range(25)}}, {}),
        ("gemini", holding({"$ref": "#"}), {"a": {}}),
        ("gemini", holding({"$ref": "#/definitions/n"}, definitions={"n": {"type": "string"}}), {"a": "x"}),
        ("gemini", holding({"const": True}), {"a": True}),
        ("gemini", holding({"allOf": [{"type": "string"}]}), {"a": "x"}),
    ],
)
def test_a_schema_that_a_provider_refuses_goes_into_the_prompt(services, model, schema, answer):
    stand_in = getattr(services, model)
    stand_in.answers = [answer]
    assert outputs_of("llm", model=f"{model}/m", prompt="Hi", schema=schema)["data"] == answer
    assert b"fitting this JSON Schema" in stand_in.requests[0].body


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(ANSWER_SEEDS), st.integers(0, 100), st.integers(0, 10), st.binary(max_size=4))
def test_a_damaged_answer_fits_or_is_refused(seed, at, length, put):
    assert answer_target(seed)
    answer_target(seed[:at] + put + seed[at + length :])
