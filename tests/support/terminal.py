"""Runs the command on a pseudo-terminal, and works out what a person would see."""

import os
import re
import select
import subprocess
import sys
import time

import pytest


class Terminal:
    def __init__(self, *arguments, env=None, columns=100):
        termios = pytest.importorskip("termios")
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, columns))
        plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tejun", *arguments],
            env=plain | {"TERM": "xterm", "PYTHONUTF8": "1"} | (env or {}),
            preexec_fn=lambda: os.login_tty(slave),
            pass_fds=[slave],
        )
        os.close(slave)
        self._received = b""
        self._deadline = time.monotonic() + 90

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    @property
    def screen(self):
        """The text left on the screen and above it, once cursor movements and erasures are carried out."""
        lines, row, column = [""], 0, 0
        for token in re.findall(r"\x1b\[[?\d]*[A-Za-z]|[\r\n]|[^\x1b\r\n]+", self.raw):
            if token == "\r":
                column = 0
            elif token == "\n":
                row += 1
                lines += [""] * (row == len(lines))
            elif token == "\x1b[A":
                row -= 1
            elif token == "\x1b[J":
                lines[row:] = [lines[row][:column]]
            elif not token.startswith("\x1b"):
                lines[row] = lines[row][:column].ljust(column) + token + lines[row][column + len(token) :]
                column += len(token)
        return "\n".join(lines)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def wait_for(self, pattern):
        while not re.search(pattern, self.screen):
            assert self._receive(), f"{pattern!r} never appeared in:\n{self.screen}"

    def finish(self):
        while self._receive():
            pass
        return self.process.wait(60)

    def _receive(self):
        ready = select.select([self._master], [], [], max(self._deadline - time.monotonic(), 0))[0]
        assert ready, f"nothing more came after:\n{self.screen}"
        try:
            chunk = os.read(self._master, 65536)
        except OSError:  # How Linux says that the other side is closed.
            chunk = b""
        self._received += chunk
        return bool(chunk)
