"""Masks what tasks print and log.

A command owns its process, so it calls `mask_standard_streams`. In a program that embeds tejun, the streams and
the logging handlers are the host's: there only the log records that are made inside an attempt are masked.
"""

import codecs
import io
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, TextIO
from weakref import WeakSet

from tejun.tasks.channel import RunChannel
from tejun.tasks.context import Context
from tejun.tasks.masking.secrets import Secrets
from tejun.tasks.masking.writer import MaskingWriter

if TYPE_CHECKING:
    from logging import LogRecord

MAX_LOGGED_CHARACTERS = 100_000
"""How much of what one attempt prints is kept in its log."""
_DRAIN_SECONDS = 1  # A program that a task left running may hold its pipe for good.
_COST_OF_A_WRITE = 100  # Each is a commit to the journal.

_attempt: ContextVar["AttemptOutput | None"] = ContextVar("tejun_attempt", default=None)
_streams: list["_MaskingStream"] = []
_runs: WeakSet[Secrets] = WeakSet()
_latest_runs: deque[Secrets] = deque(maxlen=16)
"""A thread or an exit handler may print after its run has ended."""


class AttemptOutput:
    """Use with `with`. What is printed or logged inside belongs to the attempt of this context."""

    def __init__(self, ctx: Context) -> None:
        assert isinstance(ctx.services.channel, RunChannel)
        self.channel = ctx.services.channel
        self.writers: dict[_MaskingStream, MaskingWriter] = {}
        self.is_open = True
        self._line = ""
        self._room = MAX_LOGGED_CHARACTERS

    def __enter__(self) -> None:
        if "logging" in sys.modules:
            _mask_log_records()
        if _streams and (secrets := self.channel.secrets) not in _runs:
            _runs.add(secrets)
            _latest_runs.append(secrets)
        self._token = _attempt.set(self)

    def __exit__(self, *_: object) -> None:
        _attempt.reset(self._token)
        self.is_open = False
        for stream in list(self.writers):
            with stream.lock, suppress(OSError):
                self.writers.pop(stream).close()
        if self._line:
            self.log("\n")

    def log(self, masked: str) -> None:
        """Add the finished lines to the step's log. They have been shown already."""
        if self._room > 0:
            self._line += masked[: self._room]
            self._room -= len(masked) + _COST_OF_A_WRITE
            if self._room <= 0:
                self._line += "… (the rest of what it printed is left out)\n"
            lines, _, self._line = self._line.rpartition("\n")
            if lines.strip():
                self.channel.report("log", {"message": lines, "printed": True})


class _MaskingStream(io.BufferedIOBase):
    """The bytes under a standard stream. Each attempt and each other thread has its own unfinished line."""

    def __init__(self, original: TextIO) -> None:
        self.name = original.name
        self.lock = threading.RLock()
        self._original = original
        self._by_thread: dict[int, MaskingWriter] = {}

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._original.fileno()

    def isatty(self) -> bool:
        return self._original.isatty()

    def write(self, content: Any) -> int:
        content = bytes(content)
        with self.lock:
            self._writer().write(content.decode(self._original.encoding, "surrogateescape"))
        return len(content)

    def flush(self) -> None:
        with self.lock:
            self._writer().flush()

    def close(self) -> None:
        """Write all that is held. The stream stays open, as other tasks share it."""
        with self.lock, suppress(OSError, ValueError):
            while self._by_thread:
                self._by_thread.popitem()[1].close()

    def start_afresh(self) -> None:
        self.lock, self._by_thread = threading.RLock(), {}

    def _writer(self) -> MaskingWriter:
        if (attempt := _attempt.get()) and attempt.is_open:
            if self not in attempt.writers:
                attempt.writers[self] = MaskingWriter(partial(self._show, attempt), lambda: [attempt.channel.secrets])
            return attempt.writers[self]
        if (thread := threading.get_ident()) not in self._by_thread:
            self._by_thread = {each: writer for each, writer in self._by_thread.items() if writer.held}
            self._by_thread[thread] = MaskingWriter(partial(self._show, None), _all_secrets)
        return self._by_thread[thread]

    def _show(self, attempt: AttemptOutput | None, masked: str) -> None:
        content = masked.encode(self._original.encoding, "surrogateescape")
        self._original.buffer.write(content)
        self._original.flush()
        if attempt:
            attempt.log(content.decode(self._original.encoding, "replace"))


class _MaskedText(io.TextIOWrapper):
    def __init__(self, original: TextIO) -> None:
        stream = _MaskingStream(original)
        super().__init__(stream, original.encoding, original.errors, write_through=True)
        self.unmasked = original
        """For the command's own lines, which are masked already."""
        _streams.append(stream)


def mask_standard_streams() -> None:
    """From now on, mask all that is written to `sys.stdout` and `sys.stderr`."""
    import atexit

    sys.stdout, sys.stderr = _MaskedText(sys.stdout), _MaskedText(sys.stderr)
    for stream in _streams:
        atexit.register(stream.close)


@contextmanager
def masked_pipe(ctx: Context) -> Iterator[int]:
    """A pipe for an attempt's own process. What comes through it goes to stderr, and at the end to the step's log."""
    attempt, kept = AttemptOutput(ctx), io.StringIO()

    def show(masked: str) -> None:
        content = masked.encode(errors="surrogateescape")
        with suppress(OSError), open(2, "wb", closefd=False) as stderr:
            stderr.write(content)
        if kept.tell() < MAX_LOGGED_CHARACTERS:
            kept.write(content.decode(errors="replace"))

    reader, pipe = os.pipe()
    writer = MaskingWriter(show, lambda: [attempt.channel.secrets])
    copying = threading.Thread(target=_copy, args=(reader, writer), name="tejun-pipe", daemon=True)
    copying.start()
    try:
        yield pipe
    finally:
        os.close(pipe)
        copying.join(_DRAIN_SECONDS)
        attempt.log(kept.getvalue().removesuffix("\n") + "\n")


def _copy(pipe: int, writer: MaskingWriter) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    with open(pipe, "rb", buffering=0) as printed:
        while chunk := printed.read(65_536):
            writer.write(decoder.decode(chunk))
            if len(chunk) < 4096:  # A full buffer ends anywhere, and more follows.
                writer.flush()
    writer.write(decoder.decode(b"", final=True))
    writer.close()


def mask_any_run(text: str) -> str:
    """The text without the secrets of the environment, or of the runs that this command has had lately."""
    for secrets in _all_secrets():
        text = secrets.mask_text(text)
    return text


def _all_secrets() -> list[Secrets]:
    while True:
        with suppress(RuntimeError):  # Another thread has added a run.
            return [*_runs, _of_environment(len(os.environ))]


@lru_cache(maxsize=1)
def _of_environment(_variables: int) -> Secrets:
    """Made again when `--env-file` has added variables."""
    secrets = Secrets()
    secrets.hold_unread()
    return secrets


@cache
def _mask_log_records() -> None:
    import logging

    make_record = logging.getLogRecordFactory()

    def make_masked_record(*arguments: Any, **options: Any) -> "LogRecord":
        record = make_record(*arguments, **options)
        if (attempt := _attempt.get()) and attempt.channel.secrets:
            with suppress(Exception):  # Its handler will report a message that cannot be formatted.
                _mask_record(record, attempt.channel.secrets)
        return record

    logging.setLogRecordFactory(make_masked_record)


def _mask_record(record: "LogRecord", secrets: Secrets) -> None:
    """A record that holds no secret stays as it is."""
    import logging

    if record.exc_info:
        traceback = logging.Formatter().formatException(record.exc_info)
        if (masked := secrets.mask_text(traceback)) != traceback:
            record.exc_info, record.exc_text = None, masked
    if (masked := secrets.mask_text(message := record.getMessage())) != message:
        record.msg, record.args = masked, ()


def _leave_the_run() -> None:
    """A forked process must not write to its parent's journal, or wait for a lock that another thread had."""
    _attempt.set(None)
    for stream in _streams:
        stream.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_the_run)
