import pytest
from support.one_step import failure_of, outputs_of

PEOPLE = [{"name": "bo", "age": 9, "pets": ["cat", None]}, {"name": "Ann", "age": 30}, {"name": "Cy", "age": 9}]


def test_set_follows_paths_and_converts():
    item = {"user": {"name": "Ann", "pin": 1}, "old": 0}
    fields = {"user.tags[1]": "x", '["a.b"]': "7", "list": [1, {"k": "é"}]}
    types = {'["a.b"]': "integer", "list": "string"}
    assert outputs_of("items.set", item=item, fields=fields, types=types, drop=["old", "user.pin", "no.such"])[
        "item"
    ] == {
        "user": {"name": "Ann", "tags": [None, "x"]},
        "a.b": 7,
        "list": '[1,{"k":"é"}]',
    }
    assert outputs_of("items.set", item=item, keep=["user.name", "absent"])["item"] == {"name": "Ann"}


def test_a_field_that_does_not_fit_its_type_fails_unless_lenient():
    inputs = {"item": {}, "fields": {"n": "many"}, "types": {"n": "number"}}
    assert 'the field "n" must be a number' in failure_of("items.set", **inputs).message
    assert outputs_of("items.set", **inputs, strict=False)["item"] == {"n": "many"}


def test_route_takes_the_first_match_or_all():
    a, b, c = PEOPLE
    when = {"x": [True, False, False], "y": [True, True, False]}
    assert outputs_of("items.route", items=PEOPLE, when=when) == {"x": [a], "y": [b], "rest": [c]}
    assert outputs_of("items.route", items=PEOPLE, when=when, every_match=True, otherwise="x") == {
        "x": [a, c],
        "y": [a, b],
    }


def test_split_reads_lists_side_by_side():
    items = [{"a": [1, 2], "b": ["x"], "c": 0}, {"c": 1}]
    assert outputs_of("items.split", items=items, fields=["a", "b"], keep=True)["items"] == [
        {"c": 0, "a": 1, "b": "x"},
        {"c": 0, "a": 2},
    ]
    assert outputs_of("items.split", items=[{"all": PEOPLE}], fields=["all"])["items"] == PEOPLE


def test_aggregate_lists_fields_or_items():
    def gathered(**inputs):
        return outputs_of("items.aggregate", items=PEOPLE, **inputs)["items"]

    assert gathered(fields={"all.pets": "pets"}, flatten=True) == [{"all": {"pets": ["cat"]}}]
    assert gathered(fields={"pets": "pets"}, nulls=True) == [{"pets": [["cat", None], None, None]}]
    assert gathered(into="rows", keep=["pets"]) == [{"rows": [{"pets": ["cat", None]}]}]
    assert outputs_of("items.aggregate", items=[])["items"] == []


def test_sort_by_several_fields_ignores_case():
    def names(**by):
        return [each["name"] for each in outputs_of("items.sort", items=PEOPLE, by=by)["items"]]

    assert names(name="ascending") == ["Ann", "bo", "Cy"]
    assert names(age="ascending", name="descending") == ["Cy", "bo", "Ann"]


def test_collect_makes_items_and_sets_failures_apart():
    inputs = {"results": [[{"a": 1}, 2], None, None], "otherwise": ["", "text", None], "sources": PEOPLE}
    inputs["errors"] = [{"index": 2, "message": "no"}]
    assert outputs_of("items.collect", **inputs) == {
        "items": [{"a": 1}, {"data": 2}, {"data": "text"}],
        "failed": [PEOPLE[2] | {"error": "no"}],
    }
    assert outputs_of("items.collect", **inputs, keep_failed=True)["items"][-1] == {"error": "no"}


def test_what_is_remembered_is_handed_on_until_forgotten():
    marked = outputs_of("items.remember", items=PEOPLE[:1], name="owner")["items"]
    pets = outputs_of("items.split", items=marked, fields=["pets"])["items"]
    assert pets[0] == {"pets": "cat", "_from": {"owner": PEOPLE[0]}}
    assert outputs_of("items.inherit", items=[{}], sources=marked)["items"] == [{"_from": {"owner": PEOPLE[0]}}]
    assert outputs_of("items.forget", items=pets)["items"] == [{"pets": "cat"}, {"pets": None}]


@pytest.mark.parametrize(
    ("task", "inputs", "cause"),
    [
        ("items.route", {"when": {"x": [True]}}, "one value for each of the 3 items"),
        ("items.sort", {"by": {"nmae": "ascending"}}, 'no item has the field "nmae"'),
        ("items.sort", {"by": {"name": "up"}}, "ascending or descending"),
        ("items.split", {"fields": ["a"], "into": ["x", "y"]}, "a name for each"),
        ("items.inherit", {"sources": [{}, {}]}, "it is unclear which"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(task, inputs, cause):
    assert cause in failure_of(task, items=PEOPLE, **inputs).message
