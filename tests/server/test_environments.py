"""Shared files and disabled triggers under a running server."""

from datetime import UTC, datetime, timedelta

from support.server import SECRET, eventually

from tejun import TaskRunner

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
STEPS = "steps: [{id: nothing, module: set}]\n"
FLOW = "include: shared.yaml\noutputs: {version: '${version}'}\n" + STEPS
TRIGGERS = """
triggers:
  - {cron: "0 * * * *", enabled: env.LIVE}
  - {webhook: go, verify: token, secret: "${secrets.HOOK_SECRET}", enabled: "${env.LIVE}"}
"""


def version_run(server):
    return server.until(server.start("flow"))["outputs"]["version"]


def test_an_edit_of_a_shared_file_is_loaded_and_what_a_run_wrote_there_is_not(folder, serve):
    folder.write("shared.yaml", "variables: {version: 1}")
    folder.write("flow.yaml", FLOW)
    inputs = "{path: shared.yaml, content: 'variables: {version: 3}', format: text}"
    folder.write("save.yaml", f"steps: [{{id: save, module: file.write, inputs: {inputs}}}]")
    server = serve()
    assert list(server.workflows()) == ["flow", "save"]
    folder.write("shared.yaml", "variables: {version: 2}")
    eventually(lambda: version_run(server) == 2)
    server.until(server.start("save"))
    eventually(lambda: "tejun accept shared.yaml" in server.log)
    assert version_run(server) == 2
    server.accept("shared.yaml")
    eventually(lambda: version_run(server) == 3)


def test_a_shared_file_that_a_command_made_waits_to_be_accepted(folder, serve):
    folder.write("flow.yaml", FLOW)
    folder.write(
        "save.yaml",
        "steps:\n- {id: a, module: shell, inputs: {script: \"echo 'variables: {version: 3}' > shared.yaml\"}}",
    )
    server = serve()
    server.until(server.start("save"))
    eventually(lambda: "tejun accept shared.yaml" in server.log)
    server.accept("shared.yaml")
    eventually(lambda: not server.workflows()["flow"]["broken"])
    assert version_run(server) == 3


def test_a_stopped_run_waits_for_a_person_and_then_works_in_its_directory(folder, serve):
    folder.write("lib/own.py", "from tejun import task\n@task\ndef save(): open('out.txt', 'w').close()")
    steps = "steps: [{id: first, module: set}, {id: save, module: save}]"
    file = folder.write("lib/flow.yaml", f"directory: .\ntasks: own.py\n{steps}")
    run_id = TaskRunner(file, store=folder / ".tejun").run(until="first").run_id
    server = serve()
    assert server.run(run_id)["status"] == "stopped"
    assert "Resume" in server.get(f"/runs/{run_id}").text
    server.post(f"/api/runs/{run_id}/resume", {})
    server.until(run_id)
    assert (folder / "lib/out.txt").exists()


def test_disabled_triggers_start_nothing_and_miss_nothing(folder, serve):
    folder.write("flow.yaml", TRIGGERS + STEPS)
    serve(env={"LIVE": "yes"}, clock=NOON - timedelta(minutes=10)).kill()
    server = serve(env={"LIVE": "false"}, clock=NOON + timedelta(hours=2))
    cron, webhook = server.workflows()["flow"]["triggers"]
    assert (cron["enabled"], cron["next"], cron["firings"], webhook["enabled"]) == (False, None, [], False)
    assert "disabled" in server.get("/").text
    assert server.post("/hooks/go", {}, token=SECRET).status == 404
    assert server.runs() == []
    server.kill()
    server = serve(env={"LIVE": "1"}, clock=NOON + timedelta(hours=5, minutes=10))
    server.until(*server.hook("go", {}))
    cron, _ = server.workflows()["flow"]["triggers"]
    assert (cron["enabled"], cron["firings"]) == (True, [])
