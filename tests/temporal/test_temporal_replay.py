"""Runs that an earlier release began must go on under this one. These tests need no server.

If one fails, the change has altered which activities, timers or slices a workflow starts, or their order.
Keep the old behaviour for old histories, with `temporalio.workflow.patched`, or in `expressions/versions.py` if the
change is to what an expression gives.
"""

import json
from pathlib import Path

import pytest
from support.temporal import replay
from temporalio.client import WorkflowHistory
from temporalio.workflow import NondeterminismError

RECORDINGS = Path(__file__).with_name("histories")


def histories_in(text):
    return [WorkflowHistory.from_json(workflow_id, history) for workflow_id, history in json.loads(text).items()]


@pytest.mark.parametrize("file", sorted(RECORDINGS.glob("*.json")), ids=lambda file: file.stem)
def test_a_recorded_run_replays(file):
    replay(histories_in(file.read_text()))


def test_a_run_that_took_another_way_does_not():
    text = (RECORDINGS / "format-1.json").read_text()
    with pytest.raises(NondeterminismError):
        replay(histories_in(text.replace('{"name":"tidy"}', '{"name":"other"}')))
