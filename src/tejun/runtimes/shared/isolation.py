"""Runs a task in a process of its own, so that it can be killed.

A fresh interpreter imports the task again. Only a task that cannot be imported (one defined in a script or
inside a function) gets a fork, which is less safe beside threads. Pickle is used between the two
processes, and never for storage. Two pipes between them carry the task's channel, and at last its outcome. A third
carries all that it prints, which goes to our stderr once it is masked.
"""

import functools
import importlib
import inspect
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.machinery import PathFinder
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, NoReturn

from tejun.engine.failure import Failed
from tejun.tasks.channel import Channel
from tejun.tasks.context import Context, RuntimeServices
from tejun.tasks.definition import Task
from tejun.tasks.errors import InputError, OutputError, PermanentError
from tejun.tasks.masking.environment import SERVER_TOKEN_VARIABLES, inherited_environment
from tejun.tasks.sources import FILE_MODULE_PREFIX, import_file

from .calling import classified
from .printing import masked_pipe
from .watchdog import Watchdog

GRACE_SECONDS = 1
"""How long the process gets to run its `on_cancel` callbacks before it is killed."""

_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
_BOOT = f"import sys; sys.path = sys.argv[1:]; del sys.argv[1:]; from {__name__} import main; main()"


class _Child(NamedTuple):
    pid: int
    wait: Callable[[], int]
    """Waits for the exit code."""
    to_child: IO[bytes]
    from_child: IO[bytes]


class _PipeChannel:
    """The child's end of the channel. Calls from several threads take turns."""

    def __init__(self, to_parent: IO[bytes]) -> None:
        self.replies: SimpleQueue[tuple[bytes, str]] = SimpleQueue()
        self._to_parent = to_parent
        self._writing, self._calling = threading.Lock(), threading.Lock()

    def send(self, kind: str, *arguments: Any) -> None:
        if kind == "hide":  # The parent must know the text before it is printed.
            self.call(kind, *arguments)
        else:
            self.write("note", (kind, *arguments))

    def call(self, kind: str, *arguments: Any) -> Any:
        with self._calling:
            self.write("call", (kind, *arguments))
            pickled, problem = self.replies.get()
        try:
            reply = pickle.loads(pickled)
        except Exception:  # Its class may exist only in the parent.
            raise OutputError(problem) from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def write(self, purpose: str, content: Any) -> None:
        try:
            message = pickle.dumps((purpose, content))
        except Exception as error:
            raise OutputError(f"the {purpose} cannot be sent back from the task's process: {error}") from None
        with self._writing:
            _write(self._to_parent, message)


def call_in_process(task: Task, inputs: dict[str, Any], config: dict[str, Any], ctx: Context) -> Any:
    services = ctx.services._asdict()
    channel = services.pop("channel")
    try:
        request = pickle.dumps((inputs, config, ctx.run_id, ctx.step_id, ctx.attempt, services))
    except Exception as error:
        raise InputError(f"the inputs cannot be sent to another process: {error}") from None
    # The child leaves with its parent by itself, unless it is stuck.
    with masked_pipe(ctx) as output, closing(Watchdog()) as watchdog:
        child = _spawn(task, output) if _is_importable(task.target) else _fork(task, output)
        watchdog.watch(child.pid)
        return _converse(child, request, channel, ctx)


def _converse(child: _Child, request: bytes, channel: Channel, ctx: Context) -> Any:
    ended = threading.Event()

    def stop() -> None:
        _signal(child.pid, signal.SIGTERM)
        ended.wait(GRACE_SECONDS)
        _signal(child.pid, _KILL)

    remove = ctx.on_cancel(stop)
    try:
        _write(child.to_child, request)
        return _relay(child, channel)
    except (EOFError, BrokenPipeError):
        raise ChildProcessError(f"the task's process ended without a result (exit code {child.wait()})") from None
    except KeyboardInterrupt:
        stop()
        raise
    finally:
        remove()
        with suppress(OSError):
            child.to_child.close()
        child.from_child.close()
        child.wait()
        ended.set()


def main() -> None:
    from_parent, to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The task, and any command that it starts, must keep off the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _serve(lambda: _import_task(*pickle.load(from_parent)), from_parent, to_parent)


def _relay(child: _Child, channel: Channel) -> Any:
    """Pass the child's messages on to the run, until its outcome comes."""
    while True:
        purpose, content = pickle.load(child.from_child)
        match purpose:
            case "note":
                channel.send(*content)
            case "call":
                _write(child.to_child, pickle.dumps(_reply_to(content, channel)))
            case "failure":
                raise Failed(content)
            case _:
                return content


def _reply_to(message: tuple[Any, ...], channel: Channel) -> tuple[bytes, str]:
    """What a call returned or raised, and what to say instead if that does not reach the child."""
    try:
        reply = channel.call(*message)
        problem = "the result cannot be sent to the task's process"
    except Exception as error:
        reply, problem = error, str(error)
    try:
        return pickle.dumps(reply), problem
    except Exception:
        return b"", problem


def _serve(load_task: Callable[[], Task], from_parent: IO[bytes], to_parent: IO[bytes]) -> NoReturn:
    channel = _PipeChannel(to_parent)
    try:
        task = load_task()
        inputs, config, run_id, step_id, attempt, services = pickle.load(from_parent)
        ctx = Context(run_id, step_id, attempt, RuntimeServices(**services, channel=channel))
        with suppress(OSError):  # If the folder is gone, a task that needs it will say so.
            os.chdir(ctx.directory)
        _listen_to_parent(ctx, from_parent, channel)
        returned = task.call(inputs, config, ctx)
        if inspect.isawaitable(returned):
            import asyncio

            returned = asyncio.new_event_loop().run_until_complete(returned)
        outputs = task.outputs_of(returned)
        _flush()
        channel.write("result", outputs)
    except BaseException as error:
        _flush()
        channel.write("failure", classified(error))
    finally:
        os._exit(0)


def _listen_to_parent(ctx: Context, from_parent: IO[bytes], channel: _PipeChannel) -> None:
    """Take replies. Leave on SIGTERM, and also when the parent dies, which closes the pipe."""

    def leave() -> None:
        ctx.cancel()
        os._exit(1)

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                channel.replies.put(pickle.load(from_parent))
        channel.replies.put((b"", "the run has ended"))
        leave()

    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=leave).start())
    threading.Thread(target=listen, daemon=True).start()


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def _is_importable(target: Any) -> bool:
    module = getattr(target, "__module__", None) or "__main__"
    findable = module.startswith((FILE_MODULE_PREFIX, "tejun.")) or PathFinder.find_spec(module.partition(".")[0])
    named = getattr(sys.modules.get(module), getattr(target, "__qualname__", ""), None) is target
    return bool(module != "__main__" and findable and named)


def _import_task(name: str, module: str, file: str, attribute: str) -> Task:
    imported = import_file(file) if module.startswith(FILE_MODULE_PREFIX) else importlib.import_module(module)
    return Task(name, getattr(imported, attribute))


def _spawn(task: Task, output: int) -> _Child:
    pipe, module = subprocess.PIPE, sys.modules[task.target.__module__]
    command = [sys.executable, "-P", "-u", "-c", _BOOT, *sys.path]
    child = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=output, env=inherited_environment(), start_new_session=True
    )
    assert child.stdin
    assert child.stdout
    pickle.dump((task.name, module.__name__, module.__file__, task.target.__qualname__), child.stdin)
    return _Child(child.pid, child.wait, child.stdin, child.stdout)


def _fork(task: Task, output: int) -> _Child:
    if not hasattr(os, "fork"):
        raise PermanentError(f"`isolation: process` needs {task.name} defined at the top level of a tasks file")
    (request_out, request_in), (reply_out, reply_in) = os.pipe(), os.pipe()
    _flush()
    if not (pid := os.fork()):
        os.setsid()
        os.close(request_in)
        os.dup2(output, 1)
        os.dup2(output, 2)
        for name in SERVER_TOKEN_VARIABLES:
            os.environ.pop(name, None)
        _serve(lambda: task, os.fdopen(request_out, "rb"), os.fdopen(reply_in, "wb"))
    os.close(request_out)
    os.close(reply_in)
    wait = functools.cache(lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    return _Child(pid, wait, os.fdopen(request_in, "wb"), os.fdopen(reply_out, "rb"))


def _signal(pid: int, number: int) -> None:
    with suppress(OSError):
        getattr(os, "killpg", os.kill)(pid, number)
