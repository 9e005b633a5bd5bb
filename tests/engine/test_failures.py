"""A failure says as data what callers need to know, and keeps it through the journal."""

import pytest

from tejun import Store, TaskRunner


@pytest.mark.parametrize(
    ("expression", "unset"),
    [
        ("nothing", ("nothing",)),
        ("initial_input.a", ("initial_input", "a")),
        ("secrets.NO_SUCH", ("secrets", "NO_SUCH")),
    ],
)
def test_it_names_the_value_that_is_not_set(tmp_path, expression, unset):
    step = {"id": "a", "module": "log", "inputs": {"message": f"${{{expression}}}"}}
    result = TaskRunner({"steps": [step]}, store=tmp_path).run()
    assert result.error.unset == Store(tmp_path).result(result.run_id).error.unset == unset


@pytest.mark.parametrize("idempotent", [False, True])
def test_the_outcome_is_unknown_only_for_a_step_that_must_not_repeat(tmp_path, idempotent):
    step = {"id": "a", "module": "sleep", "inputs": {"seconds": 60}, "timeout_seconds": 0.01, "idempotent": idempotent}
    result = TaskRunner({"steps": [step]}, store=tmp_path).run()
    assert result.error.outcome_unknown is not idempotent
    assert Store(tmp_path).result(result.run_id).error.outcome_unknown is not idempotent
