import json
from base64 import b64encode

import pytest
from support.one_step import failure_of, outputs_of
from support.standins import JPEG

ENCODED = b64encode(JPEG).decode()
HELLO = {"type": "text", "text": "Hello"}
HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}, {"role": "user", "content": ""}]
ROWS = [{"type": "text", "id": 1, "text": "Hello"}, {"type": "image", "id": 2}]


@pytest.mark.parametrize(
    ("content", "sent"),
    [
        ([HELLO], "Hello"),
        (HELLO, "Hello"),
        ([{"text": "Hello"}], "Hello"),
        ([{"type": "input_text", "text": "Hello"}, "again"], "Hello\n\nagain"),
        (ROWS, json.dumps(ROWS)),
    ],
)
def test_parts_give_their_text_and_data_stays_json(services, content, sent):
    messages = [{"role": role, "content": content} for role in ("system", "user")]
    outputs_of("llm", model="openai/m", messages=messages)
    assert [each["content"] for each in services.openai.requests[0].json["messages"]] == [sent, sent]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{ENCODED}"}},
        {"type": "input_image", "image_url": f"data:image/jpeg;base64,{ENCODED}"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": ENCODED}},
    ],
)
def test_a_part_may_be_a_picture(services, part):
    outputs_of("llm", model="gemini/m", messages=[{"role": "user", "content": [HELLO, part]}])
    parts = services.gemini.requests[0].json["contents"][0]["parts"]
    assert parts == [{"inlineData": {"mimeType": "image/jpeg", "data": ENCODED}}, {"text": "Hello"}]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"type": "input_audio", "input_audio": {}}, 'messages[0].content[0] is of the type "input_audio"'),
        ({"type": "image_url", "image_url": {"url": "photo.jpg"}}, "must hold the picture itself"),
    ],
)
def test_any_other_part_is_refused(folder, part, message):
    folder.write("photo.jpg", JPEG)
    assert message in failure_of("llm", model="gemini/m", messages=[{"role": "user", "content": [part]}]).message


def test_an_empty_last_message_is_refused_unless_it_has_a_picture(provider):
    assert "nothing to ask" in failure_of("llm", model=provider.model, messages=HISTORY).message
    assert not provider.requests
    outputs_of("llm", model=provider.model, messages=HISTORY, images=JPEG)
    body = provider.requests[0].body.decode()
    assert body.index("Yes?") < body.index(ENCODED)


def test_extra_body_is_merged_into_the_first_providers_request(services):
    services.gemini.answers = [services.gemini.error(500, "Down.")]
    extra = {"generationConfig": {"seed": 7}}
    outputs_of("llm", model=["gemini/m", "anthropic/m"], prompt="Hi", max_tokens=9, extra_body=extra)
    assert services.gemini.requests[0].json["generationConfig"] == {"maxOutputTokens": 9, "seed": 7}
    assert b"seed" not in services.anthropic.requests[0].body
