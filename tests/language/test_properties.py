"""The fuzzing targets, on inputs that are the same each time."""

import random

import pytest
from fuzz import mutations, targets

pytestmark = pytest.mark.usefixtures("folder")


def spliced(seeds, chance):
    first, second = chance.choices(seeds, k=2)
    cut, start = chance.randint(0, len(first)), chance.randint(0, len(second))
    return first[:cut] + second[start : start + chance.randint(0, 12)] + first[cut + chance.randint(0, 6) :]


@pytest.mark.parametrize("format", ["yaml", "json"])
def test_a_workflow_with_parts_moved_about_is_drawn_or_refused(format):
    chance, seeds = random.Random(format), targets.workflow_seeds()
    changed = (mutations.mutated(*chance.choices(seeds, k=2), chance) for _ in range(100))
    assert 10 < sum(targets.workflow(mutations.written(each, format)) for each in changed) < 90


@pytest.mark.parametrize("format", ["yaml", "json"])
def test_a_workflow_with_bytes_moved_about_is_drawn_or_refused(format):
    chance, seeds = random.Random(format), [mutations.written(each, format) for each in targets.workflow_seeds()]
    assert 2 < sum(targets.workflow(spliced(seeds, chance)) for _ in range(100)) < 90


def test_an_expression_with_bytes_moved_about_gives_only_data():
    chance, seeds = random.Random(1), targets.expression_seeds()
    assert sum(targets.expression(spliced(seeds, chance)) for _ in range(3000)) > 30
