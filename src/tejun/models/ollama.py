"""Ollama, through its OpenAI-compatible API."""

import re

from .openai import OpenAI


class Ollama(OpenAI):
    KEY_VARIABLE = "OLLAMA_API_KEY"
    URL_VARIABLE = "OLLAMA_HOST"
    DEFAULT_URL = "http://127.0.0.1:11434"

    def required_key(self) -> str:
        return self.key  # A local server needs none.

    def _url(self, path: str) -> str:
        if "://" not in self.base_url:  # OLLAMA_HOST is usually a bare `host` or `host:port`.
            port = "" if re.search(r":\d+$", self.base_url) else ":11434"
            self.base_url = f"http://{self.base_url}{port}"
        return super()._url(path)
