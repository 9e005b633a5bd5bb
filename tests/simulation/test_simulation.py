"""A short run of the simulation, and the proof that it notices when a rule is broken."""

import json
import re
from collections import Counter
from itertools import islice

import pytest

from .dice import CONSEQUENCES, FAULTS
from .mutations import MUTATIONS
from .rules import Broken
from .schedule import Schedule, own_environment

SCHEDULES = 100


@pytest.fixture(autouse=True)
def _own_environment():
    with own_environment():
        yield


def test_the_rules_hold_and_each_kind_of_fault_strikes():
    struck = Counter()
    for seed in range(10 * SCHEDULES):
        struck += Schedule(seed).run().dice.struck
        if not (missing := {*FAULTS, *CONSEQUENCES} - struck.keys()) and seed >= SCHEDULES:
            break
    assert not missing


@pytest.mark.parametrize("seed", [558, 2495, 9185])
def test_a_rare_schedule_that_once_broke_a_rule(seed):
    assert Schedule(seed).run().dice.struck


def test_a_seed_always_tells_the_same_story():
    for seed in range(5):
        first, second = (re.sub(r"[0-9a-f]{8,}", "", Schedule(seed).run().report()) for _ in range(2))
        assert first == second


@pytest.mark.parametrize("name", MUTATIONS)
def test_a_broken_rule_is_noticed(name):
    mutation = MUTATIONS[name]
    schedules = (Schedule(seed, mutation.faults) for seed in range(100_000))
    suitable = (each for each in schedules if re.search(mutation.shape, json.dumps(each.documents)))
    with mutation.applied():
        caught = next((each for each in islice(suitable, 200) if breaks(each, mutation.rule)), None)
    assert caught
    Schedule(caught.seed, mutation.faults).run()  # So it was the mutation that broke it.


def breaks(schedule, rule):
    try:
        schedule.run()
    except Broken as broken:
        return broken.rule == rule and f"--seed {schedule.seed}" in broken.__notes__[0]
    return False
