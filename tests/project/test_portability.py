"""Nothing that Windows lacks is imported or called without a guard."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src" / "tejun"
POSIX_MODULES = {"curses", "fcntl", "grp", "posix", "pty", "pwd", "readline", "resource", "syslog", "termios", "tty"}
POSIX_NAMES = {
    "os": r"fork.*|killpg|[gs]et(pg|[er]?[ug]id|sid|priority|loadavg).*|[fl]?chown|[fl]chmod|wait(3|4|id)?|W[A-Z]{4,}"
    r"|mkfifo|uname|nice|p(read|write)v?|pipe2|[gs]et_blocking|register_at_fork|sched_.*|lockf|statvfs|sysconf|openpty"
    r"|posix_.*|fdatasync|sync|ttyname|tc[gs]etpgrp|O_(NONBLOCK|CLOEXEC|NOFOLLOW|DIRECTORY|SYNC)",
    "signal": r"SIG(?!INT|TERM|ABRT|FPE|ILL|SEGV|_DFL|_IGN).*|alarm|pause|[gs]etitimer"
    r"|pthread_.*|sig(interrupt|pending|timedwait|wait.*)",
    "socket": r"AF_UNIX|SO_REUSEPORT",
    "select": r"e?poll|kqueue",
    "time": r"tzset|clock_.*",
}
GUARD = r"sys\.platform|os\.name|hasattr\((os|signal|socket|select|time),"


def unguarded(node, guarded=False):
    """Uses of what is POSIX-only, other than below a test of the platform in the same block or one around it."""
    match node:
        case ast.Import(names):
            wanted = [(each.name, "") for each in names]
        case ast.ImportFrom(module, names, 0):
            wanted = [(module, each.name) for each in names]
        case ast.Attribute(ast.Name(module), name) if module in POSIX_NAMES:
            wanted = [(module, name)]
        case ast.keyword("preexec_fn" | "pass_fds" | "process_group") | ast.Attribute(_, "add_signal_handler"):
            wanted = [("posix", "")]
        case _:
            wanted = []
    for module, name in wanted:
        if not guarded and (module in POSIX_MODULES or re.fullmatch(POSIX_NAMES.get(module, "(?!)"), name)):
            yield f"line {node.lineno}: {ast.unparse(node)}"
    for child in ast.iter_child_nodes(node):
        is_guard = isinstance(child, ast.If) and bool(re.search(GUARD, ast.unparse(child.test)))
        yield from unguarded(child, guarded or is_guard)
        guarded |= is_guard and isinstance(child.body[-1], ast.Return | ast.Raise)


def test_what_is_posix_only_is_guarded():
    found = {str(file): list(unguarded(ast.parse(file.read_bytes()))) for file in SOURCE.rglob("*.py")}
    assert len(found) > 100
    assert {file: uses for file, uses in found.items() if uses} == {}


@pytest.mark.parametrize(
    "code", ["import fcntl", "from os import killpg", "if os.name == 'nt': pass\nsignal.SIGKILL", "run(preexec_fn=f)"]
)
def test_the_search_finds_what_is_not(code):
    assert list(unguarded(ast.parse(code)))


WITHOUT_POSIX = f"""
import os, re, signal, subprocess, sys
for module in os, signal:
    for name in dir(module):
        if re.fullmatch({POSIX_NAMES!r}[module.__name__], name):
            delattr(module, name)
for name in "LOGNAME", "USER", "LNAME", "USERNAME":
    os.environ.pop(name, None)
sys.modules.update(dict.fromkeys({POSIX_MODULES - {"posix"}!r}))
sys.platform = "other"
from tejun.cli import main
sys.exit(main())
"""


def test_a_run_is_checked_parked_and_approved_without_what_is_posix_only(folder):
    flow = """
        steps:
          - {id: ask, module: approval}
          - {id: save, module: file.write, timeout_seconds: 60, inputs: {path: out.txt, content: done}}
    """
    folder.write("flow.yaml", flow)
    for words, code in [("check flow.yaml", 0), ("run flow.yaml", 3), ("approve last", 0), ("show last", 0)]:
        command = [sys.executable, "-c", WITHOUT_POSIX, *words.split()]
        done = subprocess.run(command, input="", capture_output=True, encoding="utf-8")
        assert done.returncode == code, done.stderr
    assert (folder / "out.txt").read_text() == "done"
