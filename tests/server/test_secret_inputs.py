"""A secret input on its way through the server."""

from support.server import eventually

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
    assert '<input name="pin" type="password"' in page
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
