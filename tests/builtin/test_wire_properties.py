"""The fuzzing targets of the wire, on damaged copies of good input."""

import pytest
from fuzz import wire
from hypothesis import given, settings, strategies as st

SPLICES = st.tuples(st.integers(0, 80), st.integers(0, 3), st.binary(max_size=3) | st.text(max_size=2).map(str.encode))


@pytest.mark.parametrize("name", wire.SEEDS)
def test_good_input_is_taken(name):
    assert all(map(getattr(wire, name), wire.SEEDS[name]))


@pytest.mark.parametrize("name", wire.SEEDS)
@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.data(), st.lists(SPLICES, max_size=3))
def test_damaged_input_is_read_or_refused(name, data, splices):
    damaged = data.draw(st.sampled_from(wire.SEEDS[name]))
    for start, length, insert in splices:
        damaged = damaged[:start] + insert + damaged[start + length :]
    getattr(wire, name)(damaged)
