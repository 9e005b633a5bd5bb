"""Ctrl-C in a program that embeds tejun reaches a task on the main thread as KeyboardInterrupt."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from support.http_server import HANG, HttpServer
from support.one_step import is_running, wait_until


def interrupt(module, inputs, when):
    step = {"id": "a", "module": module, "inputs": inputs, "on_failure": "continue"}
    after = {"id": "b", "module": "file.write", "inputs": {"path": "went-on", "content": ""}}
    program = (
        "import signal, tejun; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"tejun.TaskRunner({{'steps': {[step, after]!r}}}).run()"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as host:
        try:
            wait_until(when)
            host.send_signal(signal.SIGINT)
            host.wait(30)
        finally:
            host.kill()
    assert not Path("went-on").exists()


def test_a_scripts_children_are_ended():
    script = "sleep 300 & sleep 0.2; echo $! > draft; mv draft pid; wait"
    interrupt("shell", {"script": script}, when=Path("pid").exists)
    wait_until(lambda: not is_running(int(Path("pid").read_text())))


def test_a_request_is_given_up():
    with HttpServer(HANG) as server:
        interrupt("http", {"url": server.url}, when=server.asked.is_set)


def test_a_sqlite_query_is_rolled_back():
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    query = f"CREATE TABLE t AS {endless}"
    interrupt("sql", {"database": "a.db", "query": query}, when=Path("a.db-journal").exists)
    with closing(sqlite3.connect("a.db")) as connection:
        assert connection.execute("SELECT * FROM sqlite_master").fetchall() == []
