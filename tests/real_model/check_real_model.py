"""`llm` against a real model on a real OpenAI-compatible server. `make test-model` runs it.

The name keeps it out of the ordinary tests, as it needs a large download. The model is tiny, so these check
the protocol and what happens to poor answers, and not how good the answers are.
"""

import os
import socket
import subprocess

import pytest
from support.one_step import failure_of, outputs_of, run_step, wait_until

MODEL = "openai/HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module", autouse=True)
def server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = os.environ.get("TRANSFORMERS_COMMAND", "transformers")
    process = subprocess.Popen([command, "serve", "--host", "127.0.0.1", "--port", str(port)])

    def is_listening():
        assert process.poll() is None, "the server ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_listening, 300)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
            patch.setenv("OPENAI_API_KEY", "none")
            yield
    finally:
        process.kill()
        process.wait()


def test_a_question_is_answered_and_counted():
    outputs = outputs_of("llm", model=MODEL, prompt="What is the capital of France?", temperature=0, max_tokens=200)
    assert "Paris" in outputs["text"]
    assert outputs["usage"]["input_tokens"] > 10
    assert 0 < outputs["usage"]["output_tokens"] < 200


def test_an_answer_that_hits_the_limit_fails_and_is_counted():
    result = run_step("llm", model=MODEL, prompt="Tell a long story.", temperature=0, max_tokens=5)
    assert "cut off" in result.error.message
    assert result.usage.output_tokens == 5


def test_fields_are_read_from_an_answer_led_by_examples():
    messages = []
    for country, capital in [("Japan", "Tokyo"), ("Italy", "Rome"), ("Spain", "Madrid")]:
        messages.append({"role": "user", "content": f"The capital of {country}?"})
        messages.append({"role": "assistant", "content": {"capital": capital}})
    messages.append({"role": "user", "content": "The capital of France?"})
    inputs = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 100}
    assert outputs_of("llm", fields={"capital": "string"}, **inputs)["data"] == {"capital": "Paris"}
    impossible = {"type": "object", "not": {"type": "object"}}
    assert failure_of("llm", schema=impossible, **inputs).type == "AnswerError"
