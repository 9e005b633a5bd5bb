"""Finds the files of workflow tests."""

import os
from collections.abc import Iterator, Sequence

from ...language import SUFFIXES, WorkflowError, read_source

TEST_SUFFIXES = tuple(f".test{suffix}" for suffix in SUFFIXES)


def find_test_files(paths: Sequence[str]) -> list[str]:
    """Directories are searched, and a workflow stands for the test file beside it."""
    found: dict[str, str] = {}
    for path in paths:
        files = list(_search(path)) if os.path.isdir(path) else _beside(path) or [path]
        if not files:
            raise WorkflowError(
                f"there are no tests in {os.path.abspath(path)}\n"
                "hint: write them in NAME.test.yaml, or make one of a run with `tejun record last`"
            )
        found |= {os.path.abspath(file): os.path.normpath(file) for file in files}
    return list(found.values())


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


def _search(directory: str) -> Iterator[str]:
    for folder, folders, files in os.walk(directory):
        folders[:] = sorted(name for name in folders if not _is_foreign(folder, name))
        yield from filter(is_test_file, (os.path.join(folder, name) for name in sorted(files)))


def _is_foreign(folder: str, name: str) -> bool:
    is_environment = os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
    return is_environment or name.startswith(".") or name in ("node_modules", "site-packages")
