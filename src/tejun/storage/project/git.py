"""Finds a Git checkout and its commit by reading its files, as starting `git` would slow every run."""

import os
import re


def git_root(path: str) -> str | None:
    """The top folder of the checkout that the absolute `path` is in."""
    while not os.path.exists(os.path.join(path, ".git")):
        if (parent := os.path.dirname(path)) == path:
            return None
        path = parent
    return path


def git_commit(path: str) -> str | None:
    """The commit that is checked out around `path`, if there is one."""
    if not (root := git_root(path)):
        return None
    folder = os.path.join(root, ".git")
    if os.path.isfile(folder):  # In a worktree or a submodule, it names the real one.
        folder = os.path.join(root, _read(folder).removeprefix("gitdir: "))
    head = _read(folder, "HEAD")
    if head.startswith("ref: "):
        branch, shared = head.removeprefix("ref: "), os.path.join(folder, _read(folder, "commondir"))
        head = _read(shared, branch) or _packed(shared, branch)
    return head if re.fullmatch("[0-9a-f]{40,64}", head) else None


def _packed(folder: str, branch: str) -> str:
    lines = (line.partition(" ") for line in _read(folder, "packed-refs").splitlines())
    return next((commit for commit, _, name in lines if name == branch), "")


def _read(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), "rb") as file:
            return os.fsdecode(file.read()).strip()
    except (OSError, ValueError):
        return ""
