import time

import pytest

from tejun import Store, TaskRunner

TASKS = """
import itertools
from tejun import task

calls = itertools.count(1)

@task("Count")
class Count:
    def __init__(self, config): ...
    def execute(self, inputs):
        if inputs.get("fail"):
            raise ValueError(next(calls))
        return {"edition": "first"}
"""


@pytest.fixture
def was_cached(folder):
    folder.write("tasks.py", TASKS)

    def run(**step):
        flow = {"tasks": ["tasks.py"], "steps": [{"id": "a", "module": "Count", "cache": True, **step}]}
        return TaskRunner(flow, store=True).run().steps[0].cached

    return run


def test_a_success_is_reused_until_inputs_config_or_code_change(folder, was_cached):
    assert [was_cached(inputs={"a": 1, "b": 2}), was_cached(inputs={"b": 2, "a": 1}, id="other")] == [False, True]
    assert not was_cached(inputs={"a": "1", "b": 2})
    assert not was_cached(inputs={"a": 1, "b": 2}, config={"tone": "dry"})
    folder.write("tasks.py", TASKS.replace("first", "second"))
    assert not was_cached(inputs={"a": 1, "b": 2})


def test_a_failure_is_not_cached(was_cached):
    assert [was_cached(inputs={"fail": True}) for _ in "12"] == [False, False]


def test_an_entry_expires_and_can_be_pruned(was_cached):
    was_cached()
    time.sleep(0.02)
    assert [was_cached(cache={"ttl_seconds": 600}), was_cached(cache={"ttl_seconds": 0.01})] == [True, False]
    Store().prune(0, cache=True)
    assert not was_cached()
