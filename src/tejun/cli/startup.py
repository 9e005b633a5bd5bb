"""Takes a tenth off a small run, by sparing PyYAML's import one very slow pattern.

`re` compiles a character class by visiting each character in it, and PyYAML lists the 60,000 that a file
may hold. Listing the few that it may not gives the same pattern. Only the command does this, before it has
threads: the library never touches its host's modules.
"""

import re

ALLOWED_LISTED = "[^\x09\x0a\x0d\x20-\x7e\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]"
REFUSED_LISTED = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]"


def import_yaml() -> None:
    original = re.compile

    def compile(pattern: str, flags: int = 0) -> re.Pattern[str]:
        return original(REFUSED_LISTED if pattern == ALLOWED_LISTED else pattern, flags)

    re.compile = compile  # type: ignore[assignment]
    try:
        import yaml  # noqa: F401
    finally:
        re.compile = original
