import pytest
from hypothesis import given, settings, strategies as st
from support.one_step import failure_of, outputs_of
from support.values import rendered

TRIP = {"id": 1, "from": {"city": "Nara", "zip": "630"}, "to": {"city": "Kobe"}}


@pytest.mark.parametrize(
    "name", ["Order no.", "No.1", "v1.2", "No. of items", "Price [USD]", ".env", "a..b", "list[]", '["\\x"]']
)
def test_a_name_that_is_no_path_is_set_as_written(name):
    assert outputs_of("items.set", item={}, fields={name: 1})["item"] == {name: 1}


@pytest.mark.parametrize(
    ("narrowing", "expected"),
    [
        ({"keep": ["id", "from.city"]}, {"id": 1, "city": "Nara"}),
        ({"keep": ["from.city", "to.city"]}, {"from": {"city": "Nara"}, "to": {"city": "Kobe"}}),
        ({"drop": ["from.zip", "to"]}, {"id": 1, "from": {"city": "Nara"}}),
    ],
)
def test_set_and_aggregate_keep_and_drop_alike(narrowing, expected):
    assert outputs_of("items.set", item=TRIP, **narrowing)["item"] == expected
    assert outputs_of("items.aggregate", items=[TRIP], **narrowing)["items"] == [{"data": [expected]}]


def test_a_number_after_a_dot_is_a_position_in_a_list_that_is_there():
    assert outputs_of("items.set", item={"tags": ["a", "b"]}, fields={"tags.1": "c"})["item"] == {"tags": ["a", "c"]}


def test_split_keeps_fields_under_their_whole_paths():
    items = outputs_of("items.split", items=[TRIP], fields=["id"], keep=["from.city", "to.city"])["items"]
    assert items == [{"from.city": "Nara", "to.city": "Kobe", "id": 1}]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["a", "b c", ".", "[0]", '["x.y"]', " ", "]", "名"]), min_size=1, max_size=5).map("".join)
)
def test_every_task_finds_a_field_where_set_put_it(path):
    one, two = (outputs_of("items.set", item={}, fields={path: value})["item"] for value in (1, 2))
    assert outputs_of("items.sort", items=[two, one], by={path: "ascending"})["items"] == [one, two]
    assert outputs_of("items.aggregate", items=[one, two], fields={"all": path})["items"] == [{"all": [1, 2]}]
    assert outputs_of("items.split", items=[one], fields=[path], into=["it"])["items"] == [{"it": 1}]
    assert outputs_of("merge", left=[one, two], right=[{"k": 2}], by={path: "k"})["left_matched"] == [two]
    assert list(outputs_of("items.set", item=one, keep=[path])["item"].values()) == [1]


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ order.items | default('none') }} {{ order['values'] | default('none') }}", "none none"),
        ("{{ order.keys is defined }} {{ [order] | map(attribute='items', default=0) | list }}", "false [0]"),
        ("{% for key, value in order.items() %}{{ key.upper() }}={{ order.get(key) }}{% endfor %}", "ID=1"),
    ],
)
def test_a_missing_key_in_a_template_is_not_a_method(template, text):
    assert rendered(template, order={"id": 1}) == text


def test_and_fails_the_step_like_any_missing_key():
    assert "'items'" in failure_of("template", template="{{ order.items }}", args={"order": {}}).message
