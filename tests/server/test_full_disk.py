"""A server whose journal has no room. It must refuse new work, keep what it took on, and recover by itself."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support.server import SECRET, eventually

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

SEND = """
triggers:
  - {webhook: send, verify: token, secret: "${secrets.HOOK_SECRET}", inputs: {name: "${request.json.name}"}}
steps:
  - {id: send, module: gate, idempotent: false, inputs: {name: "${initial_input.name}"}}
  - {id: after, module: set, inputs: {text: "${join(range(20000), ' ')}"}}
tasks: [gate.py]
"""
IN_NAMESPACE = ["unshare", "--map-root-user", "--mount"]


class SizeLimit:
    """The server can write to no file, its log included."""

    def __init__(self, serve):
        self.server = serve("--max-runs", 2)

    def fill(self):
        resource.prlimit(self.server.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    def free(self):
        resource.prlimit(self.server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


class SmallDisk:
    """The journal and temporary files are on a file system that only the server sees."""

    def __init__(self, serve):
        (disk := Path("disk").absolute()).mkdir()
        script = 'mount -t tmpfs -o size=16m tmpfs disk && exec "$0" -m tejun serve . --port 0 --max-runs 2'
        env = {"TEJUN_HOME": str(disk / "journal"), "TMPDIR": str(disk)}
        self.server = serve(command=[*IN_NAMESPACE, "sh", "-c", script, sys.executable], env=env)
        self._filler = f"/proc/{self.server.process.pid}/root{disk}/filler"

    def fill(self):
        with suppress(OSError), open(self._filler, "ab", buffering=0) as file:
            for _ in range(300):
                file.write(bytes(65536))

    def free(self):
        os.remove(self._filler)


def may_mount():
    with suppress(OSError):
        return subprocess.run([*IN_NAMESPACE, "true"], capture_output=True).returncode == 0
    return False


@pytest.fixture(params=[SizeLimit, SmallDisk] if may_mount() else [SizeLimit])
def disk(request, folder, serve):
    folder.write("send.yaml", SEND)
    return request.param(serve)


def test_new_work_gets_503_and_accepted_work_goes_on_once_there_is_room(disk):
    server, names = disk.server, ["a", "b", "queued"]
    accepted = [server.hook("send", {"name": name})[0] for name in names]
    eventually(lambda: len(server.entered) == 2)
    disk.fill()
    for name in names:
        server.open_gate(name)  # The steps end, and there is no room to say so.

    for reply in (
        server.post("/hooks/send", {"name": "refused"}, token=SECRET),
        server.post("/hooks/send", {"name": "refused", "large": "x" * 1_500_000}, token=SECRET),
        server.post("/api/workflows/send/runs", {"inputs": {"name": "refused"}}),
    ):
        assert (reply.status, reply.headers["Retry-After"]) == (503, "10")
        assert "disk" in reply.json["error"]
    health = server.get("/healthz", token=None)
    assert (health.status, health.json) == (503, {"error": "the journal cannot be written"})
    metrics = server.get("/metrics").text
    assert "tejun_healthy 0.0" in metrics
    assert re.search(r'^tejun_trigger_errors_total{outcome="refused".* [12].0$', metrics, re.MULTILINE)
    assert server.get("/runs").status == 200
    assert [run["status"] for run in server.runs()] == ["running"] * 3

    disk.free()
    for run_id in accepted:
        server.until(run_id)
    eventually(lambda: server.get("/healthz").status == 200)
    server.until(server.hook("send", {"name": "a"})[0])
    assert sorted(server.entered) == ["a", *names]
    assert len(server.runs()) == 4


def test_health_fails_though_nothing_else_has_tried_to_write(disk):
    assert disk.server.get("/healthz").status == 200
    disk.fill()
    eventually(lambda: disk.server.get("/healthz").status == 503)
    disk.free()
    eventually(lambda: disk.server.get("/healthz").status == 200)


def test_a_server_stops_on_a_full_disk_and_its_step_is_not_repeated(folder, serve):
    folder.write("send.yaml", SEND)
    server = serve("--grace-seconds", 1)
    [run_id] = server.hook("send", {"name": "a"})
    eventually(lambda: server.entered)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    server.open_gate("a")
    server.process.terminate()
    server.process.wait(60)

    server = serve()
    assert [each["path"] for each in server.until(run_id, "failed")["unknown"]] == ["send"]
    assert server.entered == ["a"]
