"""The fuzzing targets, on damaged copies of good input. Each test also makes sure that some of it is accepted."""

import pytest
from fuzz import mutations, targets
from hypothesis import given, settings, strategies as st

pytestmark = pytest.mark.usefixtures("folder")


@st.composite
def spliced(draw, seeds):
    """One seed with a few of its bytes replaced by a few of another's."""
    first, second = draw(st.sampled_from(seeds)), draw(st.sampled_from(seeds))
    cut, start = draw(st.integers(0, len(first))), draw(st.integers(0, len(second)))
    return first[:cut] + second[start : start + draw(st.integers(0, 12))] + first[cut + draw(st.integers(0, 6)) :]


def outcomes_of(target, inputs, examples=100):
    outcomes = set()

    @settings(max_examples=examples)
    @given(inputs)
    def attempt(data):
        outcomes.add(target(data))

    attempt()
    return outcomes


@pytest.mark.parametrize("format", ["yaml", "json"])
def test_a_workflow_with_parts_moved_about_is_drawn_or_refused(format):
    seed = st.sampled_from(targets.workflow_seeds())
    changed = st.builds(mutations.mutated, seed, seed, st.randoms())
    assert outcomes_of(targets.workflow, changed.map(lambda each: mutations.written(each, format))) == {True, False}


@pytest.mark.parametrize("format", ["yaml", "json"])
def test_a_workflow_with_bytes_moved_about_is_drawn_or_refused(format):
    seeds = [mutations.written(each, format) for each in targets.workflow_seeds()]
    assert outcomes_of(targets.workflow, spliced(seeds)) == {True, False}


def test_an_expression_with_bytes_moved_about_gives_only_data():
    assert outcomes_of(targets.expression, spliced(targets.expression_seeds()), 1500) == {True, False}


@pytest.mark.parametrize("name", targets.VALUE_SEEDS)
def test_a_value_with_bytes_moved_about_is_read_whole_or_refused(name):
    assert outcomes_of(getattr(targets, name), spliced(targets.VALUE_SEEDS[name]), 400) == {True, False}
