import pytest
from support.http_server import Reply
from support.one_step import failure_of, outputs_of
from support.standins import Calls
from support.standins.ollama import CONTEXT

from tejun.models.ollama import Ollama

ASK = {"model": "ollama/m", "prompt": "Hi"}


@pytest.mark.parametrize(
    ("written", "url"),
    [
        (":8000", "http://127.0.0.1:8000"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        ("box/llm", "http://box:11434/llm"),
        ("box:8000/llm", "http://box:8000/llm"),
        ("::1", "http://[::1]:11434"),
        ("[::1]:8000", "http://[::1]:8000"),
        ("https://box", "https://box"),
        ("ollama.com", "https://ollama.com"),
    ],
)
def test_an_address_is_read_as_ollama_reads_it(written, url):
    assert Ollama.address(written) == url


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/chat/completions", "/api"])
def test_a_path_in_the_address_is_a_prefix(services, monkeypatch, ending):
    services.ollama.prefix = "/llm"
    monkeypatch.setenv("OLLAMA_HOST", f":{services.ollama.url.rpartition(':')[2]}/llm{ending}")
    outputs_of("llm", **ASK)
    assert [request.path for request in services.ollama.requests] == ["/llm/api/chat"]


def test_a_prompt_beyond_the_context_fails_until_the_context_is_raised():
    ask = ASK | {"prompt": "x" * (CONTEXT + 1), "max_tokens": 9}
    failure = failure_of("llm", **ask)
    assert (failure.type, "num_ctx" in failure.message) == ("PermanentError", True)
    assert outputs_of("llm", **ask, extra_body={"options": {"num_ctx": 2 * CONTEXT}})["text"] == "Hello."


def test_a_result_names_its_tool_and_thinking_can_be_turned_off(services):
    services.ollama.answers = [Calls(("sleep", {"seconds": 0})), "Rested."]
    outputs_of("llm", **ASK, tools=["sleep"], reasoning_effort="none")
    sent = services.ollama.requests[1].json
    assert (sent["messages"][-1]["tool_name"], sent["think"]) == ("sleep", False)


def test_a_gateway_may_pass_only_the_compatible_api(services):
    services.ollama.faults[1] = Reply(404)
    assert outputs_of("llm", **ASK)["usage"]["input_tokens"] == 100
    assert services.ollama.requests[1].path == "/v1/chat/completions"
