"""Approvals on Temporal: whole questions, exact answers, and what runs meanwhile."""

import pytest
from support.temporal import replay

from tejun import BadAnswer, RunStateError, TemporalRunner


def test_a_question_arrives_whole_and_takes_only_its_own_fitting_answer(address):
    form = {"message": "long " * 5000, "show": {"n": 1}, "fields": {"copies": "integer"}, "choices": ["send", "keep"]}
    steps = [
        {"id": "first", "module": "approval", "inputs": form, "outputs": {"values": "values", "choice": "choice"}},
        {"id": "second", "module": "approval"},
    ]
    runner = TemporalRunner({"steps": steps}, address)
    parked = runner.run()
    [question] = parked.waiting
    assert (question.message, question.show) == (form["message"], {"n": 1})
    with pytest.raises(BadAnswer, match='"copies" must be'):
        runner.approve(parked.run_id, values={"copies": "many"}, choice="send")
    [second] = runner.approve(parked.run_id, question=question.id, values={"copies": "2"}, choice="keep").waiting
    with pytest.raises(RunStateError, match="is not open"):
        runner.approve(parked.run_id, question=question.id)
    done = runner.approve(parked.run_id, question=second.id)
    assert (done["values"], done["choice"]) == ({"copies": 2}, "keep")


@pytest.mark.parametrize(("limit", "is_nested", "done"), [(2, False, 6), (2, True, 6), (1, False, 0)])
def test_elements_run_past_those_that_wait_unless_they_run_in_order(server, address, limit, is_nested, done):
    ask = {"id": "ok", "if": "item < 2", "module": "approval"}
    body = [{"id": "inner", "parallel": [ask]} if is_nested else ask, {"id": "do", "module": "set"}]
    loop = {"id": "each", "foreach": "${range(8)}", "max_concurrency": limit, "steps": body}
    runner = TemporalRunner({"steps": [loop]}, address)
    result = runner.run()
    assert result.steps[0].progress["done"] == done
    while result.waiting:
        result = runner.approve(result.run_id, question=result.waiting[0].id)
    assert (result.status, result.steps[0].progress["done"]) == ("succeeded", 8)
    replay(server.histories(result.run_id))
