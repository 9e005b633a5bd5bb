"""Kills a child, and all that it started, if this process dies without doing so.

After SIGKILL nothing of ours runs, and a child may be too busy to notice. So a small shell waits beside the child
for the end of a pipe that only this process holds. Until it has done its work it shares our hold on the journal's
runs, which is why no step is repeated beside its earlier self. Where there is no /bin/sh, nothing is guarded.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress

from tejun.storage.byte_locks import copies_of_inherited

from . import process_tree

# It reads the child's id, and then waits for the pipe to end.
_SCRIPT = """
trap '' HUP INT TERM
read -r child || exit
read -r nothing
kill -s STOP -- "-$child"
"$0" -I -S "$1" "$child"
kill -s KILL -- "-$child"
"""

_signs_of_life: list[int] = []
_pipes: set[int] = set()


class Watchdog:
    """Make one just before the child, `watch` the child, and `close` it once the child needs no more watching."""

    def __init__(self) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        if sys.platform == "win32":
            return
        with suppress(OSError), ExitStack() as cleanup:
            locks = copies_of_inherited()
            for descriptor in locks:
                cleanup.callback(os.close, descriptor)
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, sys.executable, process_tree.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                pass_fds=[*locks, *_signs_of_life],
                start_new_session=True,
            )
            assert self._shell.stdin
            _pipes.add(self._shell.stdin.fileno())

    def watch(self, child: int) -> None:
        """The child must lead a session."""
        if self._shell and self._shell.stdin:
            with suppress(OSError):
                self._shell.stdin.write(b"%d\n" % child)

    def close(self) -> None:
        shell, self._shell = self._shell, None
        if shell and shell.stdin:
            _pipes.discard(shell.stdin.fileno())
            shell.kill()
            shell.stdin.close()
            shell.wait()


def keep_open_while_guarding(pipe: int) -> None:
    """Whoever reads the other end then sees it close only when this process and its children are all gone."""
    _signs_of_life.append(pipe)
    _pipes.add(pipe)


def _let_go() -> None:
    """A fork must not pass for its parent being alive. The numbers stay taken, as objects still refer to them."""
    nothing = os.open(os.devnull, os.O_WRONLY)
    while _pipes:
        os.dup2(nothing, _pipes.pop(), inheritable=False)
    os.close(nothing)
    _signs_of_life.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go)
