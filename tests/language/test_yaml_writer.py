import pytest
import yaml
from hypothesis import given, strategies as st

from tejun import parse_data
from tejun.language.yaml_writer import to_yaml

TEXT = st.text("ab1e.-:# \n\t\"'{[,*&é\x85", max_size=6) | st.sampled_from(["no", "1e3", "0o17", "2026-01-02", "<<"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30).map(lambda x: round(x, 9)) | TEXT
DATA = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=12)


@pytest.mark.parametrize("width", [0, 100])
@given(DATA, TEXT)
def test_any_data_reads_back_here_and_in_other_programs(width, data, text):
    for value in (data, {"a": text, "b": [text, data]}):
        written = to_yaml(value, width=width, aliased={text})
        assert parse_data(written, "yaml") == yaml.safe_load(written) == value
