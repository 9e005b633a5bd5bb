"""Backing up, restoring, deleting and pruning, with a server at work."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.server import eventually

from tejun import Store

GUIDE = (Path(__file__).parents[2] / "docs/guides/journal.md").read_text(encoding="utf-8")
GATE = {"id": "gate", "module": "gate", "idempotent": True}
REVIEW = {"id": "review", "module": "approval"}


def send(name):
    return {"id": name, "module": "shell", "idempotent": False, "inputs": {"script": f"echo {name} >> sent.txt"}}


def write(folder, name, *steps, **keys):
    folder.write(f"{name}.json", json.dumps({"tasks": ["gate.py"], "steps": steps, **keys}))


def sent(folder):
    return (folder / "sent.txt").read_text().split()


def restore(server, folder):
    server.process.terminate()
    server.process.wait()
    [commands] = re.findall(r"```sh\n(.*?)```", GUIDE.partition("## Restore")[2], re.DOTALL)
    subprocess.run(["sh", "-ec", commands], cwd=folder.path, check=True)


def test_a_restored_run_asks_before_it_repeats_what_it_may_have_done(folder, serve, tejun):
    write(folder, "flow", send("zero"), GATE, send("one"), send("two"), send("three"))
    server = serve()
    run_id = server.start("flow")
    eventually(lambda: server.entered)
    assert tejun("backup", "backup.db").returncode == 0
    assert (folder / "backup.db").stat().st_mode & 0o777 == 0o600
    assert [each.name for each in folder.path.glob("*backup*")] == ["backup.db"]
    server.open_gate()
    server.until(run_id)
    restore(server, folder)

    server = serve()
    run = eventually(lambda: (run := server.run(run_id))["status"] == "failed" and run)
    assert (run["needs_person"], run["unknown"][0]["path"]) == (True, "one")
    assert "backup" in run["error"]["message"]
    for body, path in (({}, "one"), ({"done": "one"}, "two")):
        server.post(f"/api/runs/{run_id}/resume", body)
        assert server.until(run_id, "failed")["unknown"][0]["path"] == path
    assert sent(folder) == ["zero", "one", "two", "three"]
    server.post(f"/api/runs/{run_id}/resume", {"from": "two"})
    server.until(run_id)
    assert sent(folder)[4:] == ["two", "three"]


def test_a_restored_approval_says_so_and_its_secret_input_is_not_in_the_backup(folder, serve, tejun):
    write(folder, "flow", REVIEW, send("one"), inputs={"key": {"type": "string", "secret": True}})
    server = serve()
    server.until(run_id := server.start("flow", key="correct-horse-battery"), "waiting")
    assert "*.secrets" in tejun("backup", "backup.db").stderr
    assert b"correct-horse" not in (folder / "backup.db").read_bytes()
    restore(server, folder)
    assert "backup" in json.loads(tejun("show", run_id, "--json").stdout)["waiting"][0]["reason"]
    assert tejun("approve", run_id).returncode == 0
    assert sent(folder) == ["one"]


def test_a_restored_batch_asks_before_it_acts(folder, serve, tejun):
    hook = {"webhook": "chat", "verify": "token", "secret": "${secrets.HOOK_SECRET}", "batch": {"quiet_seconds": 1200}}
    write(folder, "flow", send("one"), triggers=[hook])
    server = serve()
    server.hook("chat", {})
    tejun("backup", "backup.db")
    restore(server, folder)
    server = serve(clock=datetime.now(UTC) + timedelta(hours=1))
    assert server.until(eventually(server.runs)[0]["run_id"], "failed")["needs_person"]
    assert not (folder / "sent.txt").exists()


@pytest.mark.parametrize(
    "path", [".tejun/journal.db", ".tejun/journal.db-wal", "link", "hard", "flow.json", ".", "missing/backup.db"]
)
def test_a_backup_replaces_nothing_but_a_backup(folder, tejun, path):
    write(folder, "flow", send("one"), tasks=[])
    tejun("run", "flow.json")
    (folder / "link").symlink_to(".tejun/journal.db")
    (folder / "hard").hardlink_to(folder / ".tejun/journal.db")
    before = sorted(folder.path.iterdir())
    refused = tejun("backup", path)
    assert refused.returncode
    assert f"cannot back up to {path}: " in refused.stderr
    assert sorted(folder.path.iterdir()) == before


def test_a_deleted_run_leaves_nothing_in_the_files(folder, serve, tejun):
    code = "def main(v):\n  print(v[:20])\n  return v.upper() * 2"
    work = {"id": "a", "module": "python", "cache": True, "inputs": {"code": code, "args": {"v": "${initial_input.v}"}}}
    hook = {"webhook": "in", "verify": "token", "secret": "${secrets.HOOK_SECRET}"}
    hook["inputs"] = {"v": "${request.json.v}", "key": "${request.json.key}"}
    fail = {"id": "b", "module": "file.read", "inputs": {"path": "${initial_input.v[:20]}"}}
    write(
        folder, "flow", work, fail, triggers=[hook], inputs={"v": "string", "key": {"type": "string", "secret": True}}
    )
    server = serve()
    runs = [
        server.hook("in", {"v": f"{word} " * 3000, "key": f"{word}-password"})[0] for word in ("kept", "zqxjk", "too")
    ]
    for run_id in runs:
        server.until(run_id, "failed")

    def traces():
        held = b"".join(file.name.encode() + file.read_bytes() for file in (folder / ".tejun").iterdir()).lower()
        return [word for word in (b"zqx", b"xjk", runs[1].encode()) if word in held]

    assert len(traces()) == 3
    assert tejun("delete", runs[1]).returncode == 0
    assert traces() == []
    assert [each["run_id"] for each in json.loads(tejun("runs", "--search", "kept", "--json").stdout)] == runs[:1]
    again = server.until(server.start("flow", v="kept " * 3000, key="kept-password"), "failed")
    assert Store().result(again["run_id"]).steps[0].cached


def test_a_running_run_is_not_deleted(folder, serve, tejun):
    write(folder, "flow", GATE)
    server = serve()
    run_id = server.start("flow")
    assert "is running; cancel it first" in tejun("delete", run_id).stderr
    server.open_gate()
    server.until(run_id)


def test_a_server_prunes_all_but_what_waits_or_needs_a_person_until_that_is_dismissed(folder, serve, tejun):
    write(folder, "plain", send("one"))
    write(folder, "waits", REVIEW)
    write(folder, "hangs", send("one") | {"inputs": {"script": "sleep 60"}, "timeout_seconds": 0.2})
    for name in ("plain", "waits", "hangs", "hangs"):
        tejun("run", f"{name}.json")
    assert tejun("cancel", "last").returncode == 0
    server = serve("--keep-days", "0.000001")
    eventually(lambda: len(server.runs()) == 2)
    hung, waiting = server.runs()
    assert (hung["needs_person"], waiting["status"]) == (True, "waiting")
    server.post(f"/api/runs/{hung['run_id']}/cancel")
    eventually(lambda: server.runs() == [waiting])


def test_an_unknown_query_parameter_gets_400(serve):
    server = serve()
    for path, words in (("runs?stauts=failed", "status"), ("workflows?q=a", '"q"')):
        reply = server.get(f"/api/{path}")
        assert reply.status == 400
        assert words in str(reply.json)


def test_the_api_finds_runs_by_their_inputs_and_start(folder, serve):
    write(folder, "flow", send("one"))
    server = serve()
    wanted, _ = (server.start("flow", name=name) for name in ("請求書", "other"))
    assert [(each["run_id"], each["cost"]) for each in server.runs("q=%E8%AB%8B%E6%B1%82&since=1h")] == [(wanted, None)]
    assert server.runs("since=2999-01-01T00:00:00+09:00") == []
    assert server.get("/api/runs?since=soon").status == 400
