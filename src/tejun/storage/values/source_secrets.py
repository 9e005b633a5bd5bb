"""Keeps the secrets that are written in a workflow's text out of the run's copy of it."""

import re

from tejun.language import Workflow, WorkflowError
from tejun.tasks.masking import credentials
from tejun.tasks.masking.secrets import Secrets

_UNMISTAKABLE = 2 * credentials.DISTINCTIVE
"""A shorter secret may be a word of the file by chance, as the password "postgres" may be a step's id."""
_REMOVED = "SECRET_REMOVED"
"""Unlike the usual mask, it leaves the text valid YAML."""


class SourceSecrets(Secrets):
    """The run's long secrets, and those written in its files, where they stand as credentials."""

    def __init__(self, workflow: Workflow, known: Secrets) -> None:
        super().__init__(name for name in known.names if len(known.get(name) or "") >= _UNMISTAKABLE)
        keys = {"password", "api_key", "default"}
        for file in workflow.files.values():
            self.hold(credentials.written_in(file))
            keys.update(*(step.traits.secret for step in file.all_steps.values()))
        self._lead_in = rf"(?:(?:{'|'.join(map(re.escape, sorted(keys)))})\W+|://[^/\s]*:)\Z"

    def spans(self, text: str) -> list[tuple[int, int]]:
        return [
            (start, end)
            for start, end in super().spans(text)
            if end - start >= _UNMISTAKABLE or re.search(self._lead_in, text[max(start - 200, 0) : start])
        ]


class SourceSpeller:
    """Puts them back while they can be had. The copy must load without them too, to be shown."""

    def __init__(self, kept: list[str]) -> None:
        self._secrets = Secrets()
        self._secrets.hold(kept)

    def spell(self, name: str, form: str, stamp: str = "") -> str:
        # A long key that was pasted into the file is that key, so today's will do.
        for wanted in (stamp, ""):
            try:
                return self._secrets.spell(name, form, wanted)
            except WorkflowError:
                continue
        return _REMOVED
