"""Files that change under a running server."""

import pytest
from support.server import SECRET, eventually

FLOW = """
triggers: [{webhook: go, verify: token, secret: "${secrets.HOOK_SECRET}"}]
steps: [{id: nothing, module: set}]
outputs: {version: VERSION}
"""
TASKS = "from tejun import task\n@task\ndef version() -> dict: return {'n': VERSION}"


def version_run(server):
    [run_id] = server.hook("go", {})
    return server.until(run_id)["outputs"]["version"]


def test_files_come_change_and_go(folder, serve):
    server = serve()
    assert "no workflows yet" in server.get("/").text
    folder.write("flow.yaml", FLOW.replace("VERSION", "1"))
    server.accept("flow.yaml")
    eventually(server.workflows)
    assert version_run(server) == 1
    folder.write("flow.yaml", FLOW.replace("VERSION", "2"))
    eventually(lambda: version_run(server) == 2)
    (folder / "flow.yaml").unlink()
    eventually(lambda: not server.workflows())
    assert server.post("/hooks/go", {}, token=SECRET).status == 404
    assert server.get(f"/runs/{server.runs()[0]['run_id']}").status == 200


def test_a_broken_edit_keeps_the_last_good_version_and_shows_the_error(folder, serve):
    folder.write("flow.yaml", FLOW.replace("VERSION", "1"))
    server = serve()
    for text, cause in [
        ("steps: [", "not valid YAML"),
        ("", "missing-key"),
        ("steps: [{id: a, module: sett}]", "sett"),
    ]:
        folder.write("flow.yaml", text)
        eventually(lambda cause=cause: cause in server.log and cause in server.get("/workflows/flow").text)
        assert server.workflows()["flow"]["broken"]
        assert version_run(server) == 1
    folder.write("flow.yaml", FLOW.replace("VERSION", "2"))
    eventually(lambda: not server.workflows()["flow"]["broken"])
    assert version_run(server) == 2


def test_what_is_likely_to_fail_is_logged_once(folder, serve):
    folder.write("flow.yaml", FLOW.replace("VERSION", "'${nobody}'"))
    server = serve(env={"HOOK_SECRET": ""})
    folder.write("unrelated.py", "")
    folder.write("other.yaml", "steps: [{id: nothing, module: set}]")
    server.accept("other.yaml")
    eventually(lambda: "other" in server.workflows())
    assert not server.workflows()["flow"]["broken"]
    assert 'nothing sets "nobody"' in server.log
    assert [server.log.count(text) for text in ("likely to fail", "secret is not set")] == [1, 1]


def test_a_data_file_that_becomes_a_workflow_is_picked_up(folder, serve):
    folder.write("sub/flow.json", "{}")
    server = serve()
    folder.write("sub/flow.json", '{"steps": [{"id": "nothing", "module": "set"}]}')
    assert list(eventually(server.workflows)) == ["sub/flow"]


def test_a_file_broken_from_the_start_is_listed_but_cannot_run(folder, serve):
    folder.write("flow.yaml", "steps: [{id: a, module: set, retrys: 1}]")
    server = serve()
    reply = server.post("/api/workflows/flow/runs")
    assert reply.status == 409
    assert "retrys" in reply.json["error"]
    assert "cannot be loaded" in server.get("/workflows/flow").text


@pytest.fixture
def with_tasks(folder):
    folder.write("tasks.py", TASKS.replace("VERSION", "1"))
    folder.write(
        "inner.yaml", "tasks: [tasks.py]\nsteps: [{id: v, module: version, outputs: {n: n}}]\noutputs: {n: '${n}'}"
    )
    step = "{id: inner, workflow: inner.yaml, outputs: {n: n}}"
    folder.write("flow.yaml", FLOW.replace("{id: nothing, module: set}", step).replace("VERSION", "'${n}'"))


def test_edits_to_tasks_and_sub_workflows_are_picked_up(folder, serve, with_tasks):
    server = serve()
    assert version_run(server) == 1
    folder.write("tasks.py", TASKS.replace("VERSION", "22"))
    eventually(lambda: version_run(server) == 22)
    folder.write("inner.yaml", "steps: [{id: v, module: set}]\noutputs: {n: 3}")
    eventually(lambda: version_run(server) == 3)


def test_while_its_tasks_do_not_import_a_workflow_asks_senders_to_try_again(folder, serve, with_tasks):
    server = serve()
    folder.write("tasks.py", "def (")
    eventually(lambda: server.workflows()["flow"]["broken"])
    reply = server.post("/hooks/go", {}, token=SECRET)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "10")
    assert "last good version" not in server.get("/workflows/flow").text
    folder.write("tasks.py", TASKS.replace("VERSION", "2"))
    assert version_run(server) == 2


def test_a_run_keeps_the_version_that_it_started_with(folder, serve):
    flow = "description: vVERSION\nsteps: [{id: ask, module: approval}]\noutputs: {version: VERSION}"
    folder.write("flow.yaml", flow.replace("VERSION", "1"))
    server = serve()
    server.until(run_id := server.start("flow"), "waiting")
    folder.write("flow.yaml", flow.replace("VERSION", "2"))
    eventually(lambda: server.workflows()["flow"]["description"] == "v2")
    server.post(f"/api/runs/{run_id}/approve")
    assert server.until(run_id)["outputs"] == {"version": 1}
