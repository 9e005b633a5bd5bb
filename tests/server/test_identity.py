"""What a workflow has stored stays its own when its file or its project is renamed, moved or removed."""

import hashlib
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.server import Server, eventually

from tejun import Store

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
LATER = NOON + timedelta(hours=1)
TASKS = "from tejun import task\n@task\ndef save(text: str):\n    print(text, file=open('saved.txt', 'a'), flush=True)"
PARKS = """
tasks: [tasks.py]
steps:
  - {id: ask, module: approval, timeout_seconds: 600, on_success: save, on_failure: save, inputs: {message: Go}}
  - {id: save, module: save, inputs: {text: "${steps.ask.status}"}}
"""
CHAT = """
tasks: [tasks.py]
triggers:
  - webhook: chat
    verify: token
    secret: ${secrets.HOOK_SECRET}
    dedupe: ${event.id}
    batch: {quiet_seconds: 600}
    inputs: {ids: "${[each.id for each in events]}"}
steps: [{id: save, module: save, inputs: {text: "${join(initial_input.ids, '+')}"}}]
"""


def project(folder, name, id_line=""):
    for file, text in {"tasks.py": TASKS, "parks.yaml": PARKS, "chat.yaml": id_line + CHAT}.items():
        folder.write(f"{name}/{file}", text)
    return folder / name


def saved(where):
    file = where / "saved.txt"
    return sorted(file.read_text().split()) if file.exists() else []


@pytest.mark.parametrize("home", ["journal", "shared/.tejun"])
@pytest.mark.parametrize("keeps_old", [True, False])
def test_a_new_release_folder_strands_nothing(folder, home, keeps_old):
    env = {"TEJUN_HOME": str(folder / home)}
    with Server(project(folder, "releases/1"), env=env, clock=NOON) as server:
        parked = server.start("parks")
        server.until(parked, "waiting")
        server.hook("chat", {"id": "a"})
    if not keeps_old:
        shutil.rmtree("releases/1")
    with Server(new := project(folder, "releases/2"), env=env, clock=NOON) as server:
        assert [run["run_id"] for run in server.get("/api/runs?workflow=parks").json] == [parked]
        server.hook("chat", {"id": "a"})
        server.hook("chat", {"id": "b"})
        server.set_clock(LATER)
        eventually(lambda: saved(new) == ["a+b", "failed"])


def test_the_command_line_follows_a_moved_checkout(folder, tejun):
    env = {"TEJUN_HOME": str(folder / "journal")}
    subprocess.run(["git", "init", "-q", "before"], check=True)
    tejun("run", "parks.yaml", cwd=project(folder, "before/flows"), env=env)
    shutil.move("before", "after")
    [run] = json.loads(tejun("runs", "flows/parks.yaml", "--json", cwd="after", env=env).stdout)
    assert (run["workflow_id"], run["file"]) == ("flows/parks.yaml", str(folder / "after/flows/parks.yaml"))
    assert tejun("approve", "last", cwd="after", env=env).returncode == 0
    assert saved(folder / "after/flows") == ["succeeded"]


def test_a_run_is_answered_from_a_folder_that_is_not_its_project(folder, tejun):
    env = {"TEJUN_HOME": str(folder / "journal")}
    tejun("run", "parks.yaml", cwd=project(folder, "app"), env=env)
    assert tejun("approve", "last", cwd=folder.write("elsewhere/notes.txt", "").parent, env=env).returncode == 0
    assert saved(folder / "app") == ["succeeded"]


def test_a_deadline_and_a_batch_outlive_their_files(folder):
    with Server(app := project(folder, "app"), clock=NOON) as server:
        server.until(server.start("parks"), "waiting")
        server.hook("chat", {"id": "a"})
        (app / "parks.yaml").unlink()
        (app / "chat.yaml").unlink()
    with Server(app, clock=LATER):
        eventually(lambda: saved(app) == ["a", "failed"])


def test_an_id_takes_over_what_its_path_had_and_keeps_it_through_a_rename(folder):
    with Server(app := project(folder, "app"), clock=NOON) as server:
        server.hook("chat", {"id": "a"})
    with Server(project(folder, "app", "id: chat"), clock=NOON + timedelta(minutes=1)) as server:
        server.hook("chat", {"id": "b"})
        (app / "chat.yaml").rename(app / "talk.yaml")
        eventually(lambda: "talk" in server.workflows())
        for name in "abc":
            server.hook("chat", {"id": name})
        server.set_clock(LATER)
        eventually(lambda: saved(app) == ["a+b+c"])


def test_a_run_finds_its_file_by_id_and_otherwise_goes_on_from_its_copy(folder, tejun):
    project(folder, "old")
    folder.write("old/parks.yaml", "id: parks" + PARKS)
    first, second = (json.loads(tejun("run", "old/parks.yaml", "--json").stdout)["run_id"] for _ in "12")
    shutil.move("old", "new")
    assert [run.id for run in Store().runs(file="new/parks.yaml")] == [second, first]
    assert tejun("approve", first).returncode == 0
    assert "is gone" not in tejun("resume", second).stderr
    Path("new/parks.yaml").unlink()
    assert "new/parks.yaml is gone, so the run goes on from its own copy" in tejun("resume", second).stderr


def test_two_files_with_one_id_are_an_error(folder, tejun, serve):
    flow = "id: same\nsteps: [{id: a, module: set}]"
    folder.write("b.yaml", flow)
    server = serve()
    folder.write("a.yaml", flow)
    server.accept("a.yaml")
    assert (
        'the id "same" is also that of b.yaml'
        in eventually(lambda: server.workflows().get("a"))["findings"][0]["message"]
    )
    assert server.post("/api/workflows/a/runs", {}).status == 409
    server.until(server.start("b"))
    assert 'b.yaml:1:5: error: the id "same" is also that of a.yaml' in tejun("check").stdout
    folder.write("b.yaml", flow.replace("same", "other"))
    eventually(lambda: not server.workflows()["a"]["broken"])


@pytest.mark.parametrize(("place", "id_line"), [("app", "id: chat\n"), ("next", "")])
def test_what_the_first_release_stored_by_absolute_path_is_found(folder, place, id_line):
    fixture, app = Path(__file__).parents[1] / "journal/format-1-served", folder / "app"
    (folder / "journal").mkdir()
    with closing(sqlite3.connect("journal/journal.db")) as journal:
        journal.executescript((fixture / "journal.sql").read_text(encoding="utf-8"))
        journal.execute("DELETE FROM runs")
        journal.execute("UPDATE batched SET file = ?", [str(app / "chat.yaml")])
        key = hashlib.sha256(f"{app / 'chat.yaml'}\0webhook:chat\0seen".encode()).digest()[:16]
        journal.execute("INSERT INTO seen VALUES (?, ?)", (key, NOON.timestamp()))
        journal.commit()
    where = shutil.copytree(fixture, folder / place)
    folder.write(f"{place}/chat.yaml", id_line + (fixture / "chat.yaml").read_text(encoding="utf-8"))
    acted = folder.write(f"{place}/acted.txt", "")
    with Server(where, env={"TEJUN_HOME": str(folder / "journal")}, clock=NOON + timedelta(minutes=1)) as server:
        server.hook("chat", {"id": "seen", "user": "bob", "text": "redelivered"})
        server.hook("chat", {"id": 4, "user": "bob", "text": "there"})
        server.set_clock(LATER)
        eventually(lambda: "hi+there" in acted.read_text(encoding="utf-8").split())


def test_the_page_and_the_log_say_that_a_run_went_on_under_changed_python(folder):
    with Server(app := project(folder, "app")) as server:
        server.until(run_id := server.start("parks"), "waiting")
        (app / "tasks.py").write_text(TASKS + "\n# mended")
        assert server.post(f"/api/runs/{run_id}/approve", {}).status == 200
        server.until(run_id)
        first, second = Store(app / ".tejun").versions(run_id)
        page = server.get(f"/runs/{run_id}").text
        assert f"Python {first.python}" in page
        assert f"Went on under Python {second.python} (tasks.py changed)" in page
        assert "under changed Python: tasks.py" in server.log
