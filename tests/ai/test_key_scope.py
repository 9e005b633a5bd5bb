"""A key from the environment goes only to its own service."""

import socket

import pytest
from support.one_step import failure_of, outputs_of
from support.standins import JPEG

from tejun import check_workflow

STEPS = [
    ("llm", {"model": "openai/m", "prompt": "Hi"}, "openai", "api_key"),
    ("llm", {"model": "anthropic/m", "prompt": "Hi"}, "anthropic", "api_key"),
    ("image", {"model": "gemini/m", "prompt": "Snow"}, "gemini", "api_key"),
    ("line.push", {"to": "U1", "text": "Hi"}, "line", "token"),
    ("line.content", {"message_id": "1"}, "line", "token"),
    ("hatena.publish", {"blog": "a.example", "title": "A", "content": "B"}, "hatena", "api_key"),
    ("hatena.upload", {"data": JPEG}, "hatena", "api_key"),
]


@pytest.fixture(autouse=True)
def every_name_is_this_machine(monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **more: resolve("127.0.0.1", *rest, **more))
    monkeypatch.setenv("no_proxy", "*")


def elsewhere(stand_in):
    return stand_in.url.replace("127.0.0.1", "other.example")


@pytest.mark.parametrize(("task", "inputs", "service", "key_input"), STEPS)
def test_another_address_gets_only_the_steps_own_key(services, task, inputs, service, key_input):
    stand_in = getattr(services, service)
    failure = failure_of(task, **inputs, base_url=elsewhere(stand_in))
    assert (failure.type, stand_in.requests) == ("PermanentError", [])
    assert f"give `{key_input}: ${{secrets.NAME}}`" in failure.message
    failure_of(task, **inputs, base_url=elsewhere(stand_in), **{key_input: "a-key-that-it-refuses"})
    assert len(stand_in.requests) == 1


def test_the_variables_address_and_a_server_without_a_key_need_no_input(services, monkeypatch):
    ask = {"model": "openai/m", "prompt": "Hi"}
    monkeypatch.setenv("OPENAI_BASE_URL", elsewhere(services.openai))
    assert outputs_of("llm", **ask, base_url=f"{elsewhere(services.openai)}/v1")["text"] == "Hello."
    monkeypatch.delenv("OPENAI_API_KEY")
    assert outputs_of("llm", **ask, base_url=elsewhere(services.ollama))["text"] == "Hello."


@pytest.mark.parametrize(
    ("inputs", "is_found"),
    [
        ("model: openai/m, base_url: 'https://other.example/v1'", True),
        ("model: openai/m, base_url: 'http://api.openai.com/v1'", True),
        ("model: openai/m, base_url: 'https://api.openai.com@other.example'", True),
        ("model: openai/m, base_url: 'http://127.0.0.1.example'", True),
        ("model: openai/m, base_url: 'https://other.example', api_key: '${secrets.KEY}'", False),
        ("model: openai/m, base_url: 'https://eu.api.openai.com/v1'", False),
        ("model: openai/m, base_url: 'http://localhost:8080'", False),
        ("model: openai/m, base_url: 'http://[::1]:8080'", False),
        ("model: ollama/m, base_url: box", False),
    ],
)
def test_check_finds_an_address_that_needs_its_own_key(folder, inputs, is_found):
    flow = folder.write("flow.yaml", f"steps: [{{id: a, module: llm, inputs: {{prompt: Hi, {inputs}}}}}]")
    assert [finding.rule for finding in check_workflow(flow)] == ["missing-credential"] * is_found
