"""Masks text that comes in pieces, where a secret may straddle two of them."""

import re
from collections.abc import Callable, Iterable

from .secrets import Secrets

_MAX_HELD, _MARGIN = 65_536, 8_192
_WRAPPED_LINE_END = r"[A-Za-z0-9+/]{60}\r?\n?\Z"
"""Such a line may be base64 or hex that goes on in the next."""


class MaskingWriter:
    """Passes masked text to `write` a line at a time, and holds back what may be the start of a secret."""

    def __init__(self, write: Callable[[str], object], secrets: Callable[[], Iterable[Secrets]]) -> None:
        self._write = write
        self._secrets = secrets
        self.held = ""

    def write(self, text: str) -> None:
        self.held += text
        if len(self.held) > _MAX_HELD:
            self._release(len(self.held) - _MARGIN)
        if "\n" in text:
            self._release(self._before_wrapped_lines(self.held.rfind("\n") + 1))

    def flush(self) -> None:
        """Pass on an unfinished line too, such as a prompt."""
        line_start = self.held.rfind("\n") + 1
        if all(self._before_wrapped_lines(end) == end for end in (line_start, len(self.held))):
            self._release(len(self.held))

    def close(self) -> None:
        self._pass_on(len(self.held))

    def _before_wrapped_lines(self, end: int) -> int:
        while re.search(_WRAPPED_LINE_END, self.held[max(end - 62, 0) : end]) and any(self._secrets()):
            end = self.held.rfind("\n", 0, end - 1) + 1
        return end

    def _release(self, end: int) -> None:
        for secrets in self._secrets() if end else ():
            end = min(end, len(self.held) - secrets.unfinished(self.held))
            if end < len(self.held):
                end = next((start for start, stop in secrets.spans(self.held) if start < end < stop), end)
        self._pass_on(end)

    def _pass_on(self, end: int) -> None:
        text, self.held = self.held[:end], self.held[end:]
        if text:
            for secrets in self._secrets():
                text = secrets.mask_text(text)
            self._write(text)
