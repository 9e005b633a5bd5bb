"""Runs a task in a process of its own, so that it can be killed.

A fresh interpreter imports the task again. Only a task that cannot be imported (one defined in a script or
inside a function) gets a fork, which is less safe beside threads. Pickle is used between the two
processes, and never for storage.
"""

import functools
import importlib
import inspect
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import PathFinder
from typing import IO, Any, NamedTuple, NoReturn

from tejun.engine.failure import Failed
from tejun.language import Budget
from tejun.tasks.budget import Allowance, Ledger
from tejun.tasks.context import Context, RuntimeServices
from tejun.tasks.definition import Task
from tejun.tasks.errors import InputError, OutputError, PermanentError
from tejun.tasks.secrets import Secrets
from tejun.tasks.sources import FILE_MODULE_PREFIX, import_file

from .calling import failure_of

GRACE_SECONDS = 1
"""How long the process gets to run its `on_cancel` callbacks before it is killed."""

_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
_BOOT = f"import pickle, sys; sys.path = pickle.load(sys.stdin.buffer); from {__name__} import main; main()"


class _Child(NamedTuple):
    pid: int
    wait: Callable[[], int]
    """Waits for the exit code."""
    requests: IO[bytes]
    replies: IO[bytes]


class _Request(NamedTuple):
    """A call, with the facts from which the child makes its own `Context`."""

    inputs: dict[str, Any]
    config: dict[str, Any]
    run_id: str
    step_id: str
    attempt: int
    path: str
    directory: str
    workflow_directory: str
    secret_names: list[str]
    spent: dict[str, tuple[int, float]]
    budgets: tuple[tuple[str, Budget], ...]


class _ChildSecrets(Secrets):
    """Passes on what the task hides, since it is the parent that prints and stores."""

    def __init__(self, names: list[str], reply: Callable[[str, Any], None]) -> None:
        super().__init__(names)
        self._reply = reply

    def hide(self, text: str) -> None:
        super().hide(text)
        self._reply("hide", text)


def call_in_process(task: Task, inputs: dict[str, Any], config: dict[str, Any], ctx: Context) -> Any:
    request = _request(inputs, config, ctx)
    pid, wait, requests, replies = _spawn(task) if _is_importable(task.target) else _fork(task)
    ended = threading.Event()

    def stop() -> None:
        _signal(pid, signal.SIGTERM)
        ended.wait(GRACE_SECONDS)
        _signal(pid, _KILL)

    remove = ctx.on_cancel(stop)
    try:
        requests.write(request)
        requests.flush()
        return _listen(replies, ctx)
    except (EOFError, BrokenPipeError):
        raise ChildProcessError(f"the task's process ended without a result (exit code {wait()})") from None
    except KeyboardInterrupt:
        stop()
        raise
    finally:
        remove()
        with suppress(OSError):
            requests.close()
        replies.close()
        wait()
        ended.set()


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the task prints must not get into the replies.
    requests, sys.stdin = sys.stdin.buffer, io.StringIO()
    _serve(lambda: _import_task(*pickle.load(requests)), requests, replies)


def _request(inputs: dict[str, Any], config: dict[str, Any], ctx: Context) -> bytes:
    around = ctx.services
    request = _Request(
        inputs,
        config,
        ctx.run_id,
        ctx.step_id,
        ctx.attempt,
        around.path,
        around.directory,
        around.workflow_directory,
        around.secrets.names,
        dict(around.allowance.ledger.spent),
        around.allowance.budgets,
    )
    try:
        return pickle.dumps(request)
    except Exception as error:
        raise InputError(f"the inputs cannot be sent to another process: {error}") from None


def _listen(replies: IO[bytes], ctx: Context) -> Any:
    while True:
        kind, secret_names, content = pickle.load(replies)
        for name in secret_names:
            ctx.secret(name)
        match kind:
            case "log":
                ctx.log(content["message"])
            case "hide":
                ctx.hide(content)
            case "usage":
                ctx.record_usage(content["model"], content["input_tokens"], content["output_tokens"])
            case "failure":
                raise Failed(content)
            case _:
                return content


def _serve(load_task: Callable[[], Task], requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    secrets, lock = Secrets(), threading.Lock()

    def reply(kind: str, content: Any) -> None:
        try:
            message = pickle.dumps((kind, secrets.names, content))
        except Exception as error:
            raise OutputError(f"the result cannot be sent back from the task's process: {error}") from None
        with lock:
            replies.write(message)
            replies.flush()

    try:
        task = load_task()
        request: _Request = pickle.load(requests)
        secrets = _ChildSecrets(request.secret_names, reply)
        allowance = Allowance(Ledger(request.spent), request.budgets)
        around = RuntimeServices(request.path, request.directory, request.workflow_directory, secrets, allowance, reply)
        ctx = Context(request.run_id, request.step_id, request.attempt, around)
        _exit_when_told(ctx, requests)
        returned = task.call(request.inputs, request.config, ctx)
        if inspect.isawaitable(returned):
            import asyncio

            returned = asyncio.new_event_loop().run_until_complete(returned)
        outputs = task.outputs_of(returned)
        _flush()
        reply("result", outputs)
    except BaseException as error:
        _flush()
        reply("failure", failure_of(error, secrets))
    finally:
        os._exit(0)


def _exit_when_told(ctx: Context, requests: IO[bytes]) -> None:
    """Leave on SIGTERM, and also when the parent dies, which closes the pipe."""

    def leave() -> None:
        ctx.cancel()
        os._exit(1)

    def watch_parent() -> None:
        os.read(requests.fileno(), 1)
        leave()

    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=leave).start())
    threading.Thread(target=watch_parent, daemon=True).start()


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


def _spawn(task: Task) -> _Child:
    pipe, module = subprocess.PIPE, sys.modules[task.target.__module__]
    child = subprocess.Popen([sys.executable, "-P", "-c", _BOOT], stdin=pipe, stdout=pipe, start_new_session=True)
    assert child.stdin
    assert child.stdout
    pickle.dump(sys.path, child.stdin)
    pickle.dump((task.name, module.__name__, module.__file__, task.target.__qualname__), child.stdin)
    return _Child(child.pid, child.wait, child.stdin, child.stdout)


def _fork(task: Task) -> _Child:
    if not hasattr(os, "fork"):
        raise PermanentError(f"`isolation: process` needs {task.name} defined at the top level of a tasks file")
    (request_out, request_in), (reply_out, reply_in) = os.pipe(), os.pipe()
    _flush()
    if not (pid := os.fork()):
        os.setsid()
        os.close(request_in)
        _serve(lambda: task, os.fdopen(request_out, "rb"), os.fdopen(reply_in, "wb"))
    os.close(request_out)
    os.close(reply_in)
    wait = functools.cache(lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    return _Child(pid, wait, os.fdopen(request_in, "wb"), os.fdopen(reply_out, "rb"))


def _signal(pid: int, number: int) -> None:
    with suppress(OSError):
        getattr(os, "killpg", os.kill)(pid, number)
