import pytest
from support.one_step import failure_of, outputs_of

USERS = [{"id": 1, "name": "Ann"}, {"id": 2, "name": "Bo"}, {"name": "no id"}]
ORDERS = [{"user": {"id": 2.0}, "n": 1}, {"user": {"id": 2}, "n": 2}, {"user": {"id": "1"}, "n": 3}, {"n": 4}]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, [("Ann", 3), ("Bo", 1), ("Bo", 2)]),
        ({"first_match": True, "as_text": True}, [("Ann", 3), ("Bo", 1)]),
        ({"join": "left"}, [("Ann", 3), ("Bo", 1), ("Bo", 2), ("no id", None)]),
        ({"join": "right"}, [("Ann", 3), ("Bo", 1), ("Bo", 2), (None, 4)]),
        ({"by": None, "join": "outer"}, [("Ann", 1), ("Bo", 2), ("no id", 3), (None, 4)]),
    ],
)
def test_joins(inputs, expected):
    items = outputs_of("merge", **{"left": USERS, "right": ORDERS, "by": {"id": "user.id"}} | inputs)["items"]
    assert [(item.get("name"), item.get("n")) for item in items] == expected


def test_each_side_is_also_given_unchanged():
    outputs = outputs_of("merge", left=USERS, right=ORDERS, by={"id": "user.id"})
    assert (outputs["left_matched"], outputs["left_only"]) == (USERS[:2], USERS[2:])
    assert (outputs["right_matched"], outputs["right_only"]) == (ORDERS[:3], ORDERS[3:])


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({}, {"m": {"a": 2, "list": [9, 2]}}),
        ({"prefer": "left"}, {"m": {"a": 1, "list": [1, 2]}}),
        ({"deep": False}, {"m": {"a": 2, "list": [9]}}),
        ({"prefer": "both"}, {"m_1": {"a": 1, "list": [1, 2]}, "m_2": {"a": 2, "list": [9]}}),
    ],
)
def test_clashes(inputs, expected):
    sides = {"left": [{"m": {"a": 1, "list": [1, 2]}}], "right": [{"m": {"a": 2, "list": [9]}}]}
    assert outputs_of("merge", **sides, **inputs)["items"] == [expected]


def test_too_many_pairs_are_refused():
    assert "1,000,000 pairs" in failure_of("merge", left=[{}] * 1001, right=[{}] * 1000, join="cross").message
