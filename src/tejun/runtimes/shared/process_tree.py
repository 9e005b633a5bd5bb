"""Ending a program together with all that it started. A `Watchdog` runs this file as a script."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

GRACE_SECONDS = 2


def terminate_tree(process: "subprocess.Popen[bytes]") -> None:
    """Send SIGTERM to all of them, and SIGKILL after a grace period. `process` must lead a session."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        return

    def send(number: int) -> None:
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    groups = _tree_groups(process.pid)
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        send(signal.SIGTERM)
        while time.monotonic() < deadline and (
            process.poll() is None or any(entry.group in groups for entry in _process_table())
        ):
            time.sleep(0.01)
    finally:
        groups |= _tree_groups(process.pid)
        send(signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)


class _ProcessInfo(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int


def _tree_groups(leader: int) -> set[int]:
    """The leader's process group, and those that its descendants made, as `timeout` and `setsid` do."""
    table = _process_table()
    tree = {entry.pid for entry in table if entry.session == leader}
    while children := {entry.pid for entry in table if entry.parent in tree} - tree:
        tree |= children
    return {leader} | {entry.group for entry in table if entry.pid in tree}


def _process_table() -> list[_ProcessInfo]:
    """The living processes; empty on a system without Linux's /proc."""
    table = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # it ended meanwhile
            state, parent, group, session = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                table.append(_ProcessInfo(int(folder.name), int(parent), int(group), int(session)))
    return table


if __name__ == "__main__" and sys.platform != "win32":
    for each in _tree_groups(int(sys.argv[1])):
        with suppress(OSError):
            os.killpg(each, signal.SIGKILL)
