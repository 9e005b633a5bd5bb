import pytest
from support.http_server import Reply
from support.one_step import failure_of, outputs_of
from support.standins import PNG


@pytest.mark.parametrize("model", ["gemini/m", "openai/m", ["anthropic/m", "openai/m"]])
@pytest.mark.parametrize("ratio", [None, "16:9"])
def test_a_picture_is_made(model, ratio):
    usage = {"input_tokens": 100, "output_tokens": 20, "cost": None}
    outputs = outputs_of("image", model=model, prompt="Snow", aspect_ratio=ratio)
    drew = model if isinstance(model, str) else model[-1]
    assert outputs == {"data": PNG, "media_type": "image/png", "model": drew, "usage": usage}


@pytest.mark.parametrize(("ratio", "size"), [("1:1", "1024x1024"), ("2:3", "1024x1536"), ("21:9", "1536x656")])
def test_openai_is_asked_for_pixels(services, ratio, size):
    outputs_of("image", model="openai/m", prompt="Snow", aspect_ratio=ratio)
    assert services.openai.requests[0].json["size"] == size


@pytest.mark.parametrize(
    ("reason", "kind", "message"),
    [
        ("STOP", "AnswerError", "made no picture, and said: I would rather not."),
        ("NO_IMAGE", "AnswerError", "NO_IMAGE"),
        ("IMAGE_SAFETY", "Refusal", "IMAGE_SAFETY"),
    ],
)
def test_no_picture_is_an_error(services, reason, kind, message):
    services.gemini.faults[1] = Reply(json=services.gemini.candidate([{"text": "I would rather not."}], reason))
    failure = failure_of("image", model="gemini/m", prompt="Snow")
    assert failure.type == kind
    assert message in failure.message


def test_a_bad_ratio_is_refused():
    assert "as in 16:9" in failure_of("image", model="gemini/m", prompt="Snow", aspect_ratio="wide").message
