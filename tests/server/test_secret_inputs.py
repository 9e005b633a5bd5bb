"""A secret input on its way through the server."""

import json
from datetime import UTC, datetime, timedelta

from support.server import eventually

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
FLOW = """
tasks: [gate.py]
inputs:
  name: string
  pin: {secret: true, default: default-pin}
steps:
  - {id: hold, module: gate, inputs: {name: "${initial_input.name}"}}
  - {id: use, module: file.write, inputs: {path: "${initial_input.name}.txt", content: "${initial_input.pin}"}}
"""


def test_the_form_neither_shows_it_nor_holds_its_default(folder, serve):
    folder.write("flow.yaml", FLOW)
    server = serve()
    page = server.get("/workflows/flow").text
    assert '<input data-field="pin" type="password"' in page
    assert "default-pin" not in page + server.get("/api/workflows").text


def test_a_queued_run_has_it_after_a_crash_and_nothing_has_it_afterwards(folder, serve):
    folder.write("flow.yaml", FLOW)
    server = serve("--max-runs", 1)
    _, queued = (server.start("flow", name=name, pin=f"pin-of-{name}") for name in "ab")
    eventually(lambda: server.entered)
    server.kill()
    server.open_gate("a")
    server.open_gate("b")
    server = serve("--max-runs", 1)
    server.until(queued)
    assert (folder / "b.txt").read_text() == "pin-of-b"
    assert "pin-of" not in server.get(f"/runs/{queued}").text + server.get(f"/api/runs/{queued}").text + server.log
    eventually(lambda: not (folder / ".tejun" / f"{queued}.secrets").exists())
    assert not any(b"pin-of" in file.read_bytes() for file in (folder / ".tejun").glob("journal.db*"))


def test_a_password_in_an_event_waits_for_its_batch_outside_the_journal(folder, serve):
    trigger = {"webhook": "join", "verify": "token", "secret": "${secrets.HOOK_SECRET}", "inputs": {"all": "${events}"}}
    save = {
        "id": "save",
        "module": "file.write",
        "inputs": {"path": "out.txt", "content": "${initial_input.all[0].password}"},
    }
    folder.write("flow.json", json.dumps({"triggers": [trigger | {"batch": {"quiet_seconds": 600}}], "steps": [save]}))
    server = serve(clock=NOON)
    server.hook("join", {"user": "ada", "password": "pw-in-a-batch"})
    server.kill()
    server = serve(clock=NOON + timedelta(minutes=20))
    server.until(eventually(server.runs)[0]["run_id"])
    assert (folder / "out.txt").read_text() == "pw-in-a-batch"
    eventually(lambda: not list((folder / ".tejun").glob("*.secrets")))
    assert not any(b"pw-in-a-batch" in file.read_bytes() for file in (folder / ".tejun").glob("journal.db*"))
