import pytest
from support.http_server import Reply
from support.one_step import failure_of, outputs_of

from tejun.models.openai_responses import OpenAIResponses

ASK = {"model": "openai/m", "prompt": "Hi"}


@pytest.mark.parametrize(
    ("url", "protocol"),
    [
        (OpenAIResponses.DEFAULT_URL, "OpenAIResponses"),
        ("https://eu.api.openai.com/v1", "OpenAIResponses"),
        ("https://a.example/openai/responses?api-version=preview", "OpenAIResponses"),
        ("https://api.openai.com/v1/chat/completions", "OpenAI"),
        ("https://api.openai.com.example/v1", "OpenAI"),
        ("http://localhost:8080/v1", "OpenAI"),
    ],
)
def test_the_address_chooses_the_api(url, protocol):
    assert OpenAIResponses.for_address(url).__name__ == protocol


def test_a_gateway_that_asks_for_the_responses_api_gets_a_hint(services):
    services.openai.answers = [services.openai.error(400, "To use function tools, use /v1/responses.")]
    assert "end the server's address with /responses" in failure_of("llm", **ASK).message


def test_a_temperature_is_left_out_for_a_model_that_refuses_it(responses):
    for model in ("openai/m", "openai/o-reasoner"):
        assert outputs_of("llm", model=model, prompt="Hi", temperature=0)["text"] == "Hello."
    assert ["temperature" in request.json for request in responses.requests] == [True, True, False]


def test_commentary_is_not_the_answer(responses):
    items = [responses.message("Let me see. ", phase="commentary"), responses.message("Four.", phase="final_answer")]
    responses.answers = [Reply(json=responses.response(items))]
    assert outputs_of("llm", **ASK)["text"] == "Four."


@pytest.mark.parametrize(
    ("status", "more", "kind"),
    [
        ("incomplete", {"incomplete_details": {"reason": "content_filter"}}, "Refusal"),
        ("incomplete", {"incomplete_details": {"reason": "reasoning_deadline_exceeded"}}, "AnswerError"),
        ("cancelled", {}, "AnswerError"),
        ("failed", {"error": {"code": "server_error", "message": "Oh."}}, "RetryableError"),
        ("failed", {"error": {"code": "invalid_prompt", "message": "No."}}, "PermanentError"),
    ],
)
def test_only_a_completed_response_is_an_answer(responses, status, more, kind):
    responses.answers = [Reply(json=responses.response([responses.message("The first ha")], status, **more))]
    assert failure_of("llm", **ASK).type == kind


def test_pictures_are_drawn_at_the_same_server(responses):
    assert outputs_of("image", model="openai/m", prompt="Snow")["media_type"] == "image/png"
