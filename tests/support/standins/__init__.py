"""Strict loopback stand-ins for the hosted services. Each refuses what the real one is known to refuse.

with Services() as services:
    services.gemini.answers = [{"title": "Snow"}]      # else: "Hello.", or data that fits the schema
    services.hatena.faults[2] = LOST                   # its second request acts, but is not answered
    ...  # run something with services.env in its environment
    assert len(services.hatena.published) == 1
"""

from contextlib import ExitStack

from support.standins.anthropic import Anthropic
from support.standins.base import JPEG, LOST, PNG, Calls, CutOff, Refused, StandIn
from support.standins.gemini import Gemini
from support.standins.hatena import Hatena
from support.standins.line import Line
from support.standins.ollama import Ollama
from support.standins.openai import OpenAI

__all__ = ["JPEG", "LOST", "PNG", "Calls", "CutOff", "Refused", "Services", "StandIn"]


class Services(ExitStack):
    """One of each, and in `env` the variables that point tejun at them, keys included."""

    def __enter__(self):
        self.all = [self.enter_context(kind()) for kind in (Gemini, OpenAI, Ollama, Anthropic, Line, Hatena)]
        self.gemini, self.openai, self.ollama, self.anthropic, self.line, self.hatena = self.all
        self.env = {name: value for each in self.all for name, value in each.env.items()}
        return self
