"""A server never repeats by itself what may have taken effect. A person chooses, on the page or by the API."""

import pytest
from support.server import eventually

FLOW = """
tasks: [gate.py]
steps: [{id: hold, module: gate, inputs: {name: gate}}]
outputs: {held: "${steps.hold.outputs}"}
"""


@pytest.mark.parametrize(
    ("choice", "entered"), [({"done": "hold", "outputs": '{"n": 1}'}, 1), ({"not_done": ["hold"]}, 2)]
)
def test_after_a_crash_the_run_waits_for_a_choice(folder, serve, choice, entered):
    folder.write("flow.yaml", FLOW)
    server = serve()
    run_id = server.start("flow")
    eventually(lambda: server.entered)
    server.kill()
    server.open_gate()
    server = serve()
    assert server.until(run_id, "failed")["needs_person"]
    assert server.runs()[0]["needs_person"]
    assert "needs a person" in server.get("/runs").text
    assert 'name="done" value="hold"' in server.get(f"/runs/{run_id}").text

    resume = f"/api/runs/{run_id}/resume"
    assert server.post(resume, {"done": "other"}).status == 409
    assert server.post(resume, {"done": "hold", "outputs": "[1"}).status == 400
    assert server.post(resume, {"done": 3}).status == 400
    assert server.post(resume, choice).status == 200
    outputs = server.until(run_id)["outputs"]
    assert server.post(resume, {"not_done": "hold"}).status == 409
    assert (len(server.entered), outputs["held"] == {"n": 1}) == (entered, "done" in choice)
