"""The records of a step in a loop lie under the loop's id."""

import pytest

from tejun import ServiceRegistry, TaskRunner, WorkflowError, task


def test_a_resume_refuses_until_the_id_is_back_or_the_step_is_named(folder):
    registry, sent = ServiceRegistry(), []
    task("send", registry=registry, idempotent=False)(lambda to: sent.append(to))

    def runner(loop):
        send = {"id": "send", "module": "send", "inputs": {"to": "${item}"}}
        steps = [{"id": loop, "foreach": ["a"], "steps": [send]}, {"id": "ask", "module": "approval"}]
        return TaskRunner({"steps": steps}, registry, store=True)

    run_id = runner("each").run().run_id
    with pytest.raises(WorkflowError, match='"send" has acted inside "each", but the workflow no longer has that'):
        runner("every").resume(run_id)
    assert (runner("each").resume(run_id).status, sent) == ("waiting", ["a"])
    assert (runner("every").resume(run_id, from_step="send").status, sent) == ("waiting", ["a", "a"])
    assert (runner("every").resume(run_id).status, sent) == ("waiting", ["a", "a"])
