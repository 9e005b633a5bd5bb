"""Finds the files of workflow tests."""

import os
import sys
from collections.abc import Sequence

from tejun.check.discovery import TEST_SUFFIXES, own_files
from tejun.control.folder.acceptance import explain_unaccepted, unaccepted
from tejun.language import WorkflowError, read_source


def find_test_files(paths: Sequence[str]) -> list[str]:
    """Directories are searched, and a workflow stands for the test file beside it."""
    found: dict[str, str] = {}
    for path in paths:
        files = _search(path) if os.path.isdir(path) else _beside(path) or [path]
        if not files:
            raise WorkflowError(
                f"there are no tests in {os.path.abspath(path)}\n"
                "hint: write them in NAME.test.yaml, or make one of a run with `tejun record last`"
            )
        found |= {os.path.abspath(file): os.path.normpath(file) for file in files}
    return list(found.values())


def _search(folder: str) -> list[str]:
    files = list(filter(is_test_file, own_files(folder)))
    if new := unaccepted(files):
        print(f"warning: {explain_unaccepted(new, 'left out')}", file=sys.stderr)
    left_out = set(new)
    return [file for file in files if file not in left_out]


def is_test_file(path: str) -> bool:
    """Other tools name files this way too. One that cannot be read counts as ours, to be reported."""
    if not path.lower().endswith(TEST_SUFFIXES):
        return False
    try:
        text = read_source(path).text.lower()
    except WorkflowError:
        return True
    return not text.strip() or any(word in text for word in ("workflow", "expect:", '"expect"'))


def _beside(path: str) -> list[str]:
    stem = os.path.splitext(path)[0]
    return [stem + suffix for suffix in TEST_SUFFIXES if os.path.isfile(stem + suffix)]
