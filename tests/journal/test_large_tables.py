import json

import pytest

from tejun.storage.codec import TAG, decode, encode
from tejun.storage.values.packing import Packer
from tejun.tasks.masking.secrets import Secrets


@pytest.mark.parametrize("last", [{"a": "x"}, {TAG: "x"}, {1: "x"}, {"a": b"x"}])
def test_a_large_table_is_stored_whole_whatever_its_last_row_holds(last):
    rows = [*({"a": str(n)} for n in range(2000)), last]
    assert decode(json.loads(json.dumps(encode(rows, Secrets()))), Secrets()) == rows


TOKEN = "tok-Zk3j4h5g6f7d8s9a0QwErTy"


def stored(values, *secrets):
    known, blobs = Secrets(), {}
    known.hold(secrets)
    return Packer(known, blobs.__setitem__).pack(values), blobs


@pytest.mark.parametrize("value", ["short", "長" * 200, [0.5] * 100, [{"a": str(n)} for n in range(2000)]])
def test_how_a_value_is_stored_depends_on_nothing_else(value):
    pairs, blobs = stored({"v": value})
    assert stored({"v": value}, TOKEN) == (pairs, blobs)
    assert stored({"v": value, "other": None})[0][:1] == pairs


@pytest.mark.parametrize("row", [{"a": TOKEN}, {TOKEN: "x"}, {"a": f"{TOKEN[:4]}\n{TOKEN[4:]}"}])
@pytest.mark.parametrize("length", [0, 31, 2047])
def test_a_secret_in_one_row_is_not_stored(row, length):
    rows, secrets = [*({"a": str(n)} for n in range(length)), row], Secrets()
    secrets.hold([TOKEN])
    assert TOKEN[4:] not in json.dumps([stored({"rows": rows}, TOKEN), stored(row, TOKEN), encode(rows, secrets)])
