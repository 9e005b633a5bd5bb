import pytest
from support.standins import Services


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
