import shutil
from pathlib import Path

import pytest
from support.standins import Services
from support.standins.openai_responses import Responses

import tejun


@pytest.fixture(autouse=True)
def services(folder, monkeypatch):
    """Every service's address points at its stand-in, so that no test can reach a real one."""
    with Services() as services:
        for name, value in services.env.items():
            monkeypatch.setenv(name, value)
        yield services


@pytest.fixture
def responses(services, monkeypatch):
    """The Responses API's stand-in, to which `openai/` models then go."""
    with Responses() as responses:
        for name, value in responses.env.items():
            monkeypatch.setenv(name, value)
        yield responses


@pytest.fixture(params=["gemini", "openai", "responses", "anthropic", "ollama"])
def provider(request, services, monkeypatch):
    """Each protocol's stand-in in turn, with the name of a `model` there."""
    is_responses = request.param == "responses"
    stand_in = request.getfixturevalue("responses") if is_responses else getattr(services, request.param)
    if request.param == "ollama":
        stand_in.key = "ollama-key-7a90c3e2"
        monkeypatch.setenv("OLLAMA_API_KEY", stand_in.key)
    stand_in.model = f"{'openai' if is_responses else request.param}/some-model"
    return stand_in


@pytest.fixture
def copy_template(folder):
    """Copies a template into the test's folder, with no waits between retries."""

    def copy(name):
        shutil.copytree(Path(tejun.__file__).with_name("templates") / name, folder, dirs_exist_ok=True)
        workflow = folder / "workflow.yaml"
        text = workflow.read_text("utf-8").replace("retry_delay_seconds: 10", "retry_delay_seconds: 0")
        workflow.write_text(text, "utf-8")

    return copy
