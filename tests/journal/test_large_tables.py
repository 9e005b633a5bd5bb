import json

import pytest

from tejun.storage.codec import TAG, decode, encode
from tejun.tasks.secrets import Secrets


@pytest.mark.parametrize("last", [{"a": "x"}, {TAG: "x"}, {1: "x"}, {"a": b"x"}])
def test_a_large_table_is_stored_whole_whatever_its_last_row_holds(last):
    rows = [*({"a": str(n)} for n in range(2000)), last]
    assert decode(json.loads(json.dumps(encode(rows, Secrets()))), Secrets()) == rows
