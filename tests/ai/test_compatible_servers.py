"""Where servers that speak OpenAI's protocol differ from OpenAI."""

import pytest
from support.http_server import Reply
from support.one_step import failure_of, outputs_of, run_step

ASK = {"model": "openai/m", "prompt": "Hi"}


def choice(content, **ending):
    return Reply(json={"choices": [{"message": {"role": "assistant", "content": content}, **ending}]})


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ({"finish_reason": "error", "error": {"message": "Upstream died."}}, "Upstream died."),
        ({"finish_reason": "abort"}, "did not finish"),
        ({"finish_reason": "aborted"}, "did not finish"),
        ({"finish_reason": "repetition"}, "did not finish"),
        ({"finish_reason": "insufficient_system_resource"}, "did not finish"),
        ({"finish_reason": "model_length"}, "cut off"),
    ],
)
def test_half_an_answer_is_no_answer(services, ending, message):
    services.openai.answers = [choice("The first ha", **ending)]
    failure = failure_of("llm", **ASK)
    assert failure.type == "AnswerError"
    assert message in failure.message


def test_an_answer_may_come_in_parts(services):
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]
    services.openai.answers = [choice(parts, finish_reason="stop")]
    assert outputs_of("llm", **ASK)["text"] == "Hello"


def test_base_url_may_be_the_whole_address(services):
    assert outputs_of("llm", **ASK, base_url=f"{services.openai.url}/v1/chat/completions")["text"] == "Hello."


@pytest.mark.parametrize(("key", "logged"), [("ollama", "ollama"), ("a-real-key-123", "***")])
def test_a_placeholder_key_is_not_masked_as_a_word(services, monkeypatch, key, logged):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    services.openai.faults[1] = Reply(400, json={"error": {"message": f"Is {key} running?"}})
    assert f"Is {logged} running?" in run_step("llm", **ASK).error.message
