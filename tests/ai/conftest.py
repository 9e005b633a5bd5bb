import shutil
from pathlib import Path

import pytest
from support.standins import Services

import tejun


@pytest.fixture(autouse=True)
def services(folder, monkeypatch):
    """Every service's address points at its stand-in, so that no test can reach a real one."""
    with Services() as services:
        for name, value in services.env.items():
            monkeypatch.setenv(name, value)
        yield services


@pytest.fixture(params=["gemini", "openai", "anthropic"])
def provider(request, services):
    """Each provider's stand-in in turn, with the name of a `model` there."""
    stand_in = getattr(services, request.param)
    stand_in.model = f"{request.param}/some-model"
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
