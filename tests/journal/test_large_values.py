"""A large value is stored once, wherever it stands, and read only when it is asked for."""

import datetime
import json
import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings, strategies as st

from tejun import ServiceRegistry, Store, TaskRunner, task
from tejun.storage.codec import encode
from tejun.storage.values.packing import Packer, digest, dumps
from tejun.storage.values.previews import is_cut
from tejun.tasks.masking.secrets import Secrets

DICE = random.Random(1)
TEXT = "".join(f"line {n}: {DICE.randbytes(25).hex()}\n" for n in range(5000))
ROWS = [{"n": n, "name": DICE.randbytes(20).hex()} for n in range(5000)]
CHUNKS = [{"text": TEXT[n * 500 :][:500], "vector": [DICE.random() for _ in range(256)]} for n in range(60)]
REGISTRY = ServiceRegistry()


@task(registry=REGISTRY)
def take(given=None):
    return {}


@task(registry=REGISTRY)
def change(rows):
    rows[0]["n"] = "changed"
    return {"rows": rows}


@task(registry=REGISTRY)
def count(n, ctx):
    ctx.log(str(n))
    assert n != 7


def run(steps, **inputs):
    return TaskRunner({"steps": steps}, REGISTRY, store=True).run(inputs).raise_for_status()


def sql(statement, *parameters):
    with closing(sqlite3.connect(".tejun/journal.db", isolation_level=None)) as journal:
        return journal.execute(statement, parameters).fetchall()


def stored_size():
    [[blobs]] = sql("SELECT total(length(content)) FROM blobs")
    return blobs + sql("SELECT total(length(call) + length(outcome)) FROM attempts")[0][0]


@pytest.mark.parametrize(
    "value", [TEXT, TEXT.encode(), ROWS, CHUNKS, (TEXT, 1)], ids=["text", "bytes", "rows", "embeddings", "tuple"]
)
def test_a_value_nested_in_many_calls_is_stored_once(folder, value):
    nested = {"i": "${item}", "deep": [{"i": "${item}", "value": "${initial_input.value}"}]}
    run([{"id": "e", "foreach": "${range(50)}", "module": "take", "inputs": {"given": nested}}], value=value)
    assert stored_size() < 1.5 * len(dumps(encode(value, Secrets())))
    assert Store().attempts("last", "e[49]")[0].inputs == {"given": {"i": 49, "deep": [{"i": 49, "value": value}]}}


def test_a_text_inside_many_prompts_is_stored_about_once(folder):
    inputs = {"given": "Question ${item * item}:\n${initial_input.text}\nAnswer ${item}."}
    run([{"id": "e", "foreach": "${range(50)}", "module": "take", "inputs": inputs}], text=TEXT)
    assert stored_size() < 5 * len(TEXT)
    assert Store().attempts("last", "e[7]")[0].inputs == {"given": f"Question 49:\n{TEXT}\nAnswer 7."}


@pytest.mark.parametrize("elements", [CHUNKS, [TEXT[n * 700 :][:700] for n in range(300)]], ids=["embeddings", "texts"])
def test_a_list_that_grows_is_not_stored_again_each_time(folder, elements):
    grow = {"id": "grow", "module": "set", "inputs": {"found": "${found + [initial_input.all[len(found)]]}"}}
    loop = {"id": "loop", "while": "len(found) < len(initial_input.all)", "max_visits": 1000, "steps": [grow]}
    run([{"id": "first", "module": "set", "inputs": {"found": []}}, loop], all=elements)
    assert Store().result("last")["found"] == elements
    assert stored_size() < 10 * len(json.dumps(elements))


def test_a_result_that_was_changed_in_place_is_stored_as_it_became(folder):
    rows = {"rows": "${initial_input.rows}"}
    steps = [
        {"id": "change", "module": "change", "inputs": rows, "outputs": {"rows": "rows"}},
        {"id": "take", "module": "take", "inputs": {"given": "${rows}"}},
    ]
    run(steps, rows=[dict(row) for row in ROWS])
    changed, taken = Store().attempts("last")
    assert [rows[0]["n"] for rows in (changed.inputs["rows"], changed.outputs["rows"], taken.inputs["given"])] == [
        0,
        "changed",
        "changed",
    ]


def test_equal_rows_come_back_as_separate_lists(folder):
    run([{"id": "a", "module": "take"}], matrix=[[0.0] * 300, [0.0] * 300])
    first, second = Store().result("last")["initial_input"]["matrix"]
    assert first == second
    assert first is not second


def test_a_call_that_format_1_stored_whole_still_matches(folder):
    steps = [
        {"id": "a", "module": "take", "inputs": {"given": {"rows": "${initial_input.rows}"}}},
        {"id": "review", "module": "approval"},
    ]
    events = []
    runner = TaskRunner({"steps": steps}, REGISTRY, store=True, on_event=events.append)
    run_id = runner.run({"rows": ROWS}).run_id
    whole = dumps({"rows": ROWS})
    sql("INSERT INTO blobs VALUES (1, ?, ?)", digest(whole), whole)
    call = dumps(["take", [["given", {"$tejun": ["blob", digest(whole)]}]], [], ""])
    sql("UPDATE attempts SET call = ? WHERE path = 'a'", call)
    sql("UPDATE runs SET plan = json_remove(plan, '$.language')")
    events.clear()
    assert runner.approve(run_id).status == "succeeded"
    assert not [event for event in events if event.kind == "attempt_started" and event.step == "a"]


def test_a_preview_reads_only_the_beginning(folder):
    run([{"id": "a", "module": "take"}], text=TEXT, rows=ROWS, data=TEXT.encode(), small={"a": [1, "b"]})
    for last in (TEXT[-40:-1], ROWS[4000]["name"]):
        sql("DELETE FROM blobs WHERE instr(content, ?)", last)
    shown = Store().result("last", preview=200)["initial_input"]
    assert shown["text"] == f"{TEXT[:198]}… and {len(TEXT) - 198:,} more characters"
    assert shown["rows"][:2] == ROWS[:2]
    assert shown["rows"][-1] == f"… and {len(ROWS) - len(shown['rows']) + 1:,} more"
    assert shown["data"].endswith(" bytes>")
    assert shown["small"] == {"a": [1, "b"]}
    assert [is_cut(value) for value in shown.values()] == [True, True, True, False]
    assert Store().result("last")["initial_input"]["text"] == "<missing from the journal>"


def test_attempts_and_logs_come_in_pages_with_the_troubled_first(folder):
    step = {"id": "e", "foreach": "${range(10)}", "module": "count", "inputs": {"n": "${item}"}}
    TaskRunner({"steps": [step]}, REGISTRY, store=True).run()
    store = Store()
    assert store.attempt_counts("last", "e") == {"succeeded": 7, "failed": 1}
    failed, first = store.attempts("last", "e", troubled_first=True, limit=2, preview=0)
    assert (failed.path, first.path, failed.inputs) == ("e[7]", "e[0]", {})
    assert store.attempts("last", number=failed.number)[0].inputs == {"n": 7}
    assert [each.path for each in store.attempts("last", status="succeeded", offset=5)] == ["e[5]", "e[6]"]
    assert store.log_count("last", "e") == 8
    assert [line.message for line in store.logs("last", "e", limit=2, offset=3)] == ["3", "4"]


SCALARS = st.sampled_from(
    [None, True, 1, 2**70, 0.5, float("inf"), "", "長" * 700, TEXT[:20_000], b"\xff" * 900, datetime.date(2026, 1, 2)]
)
KEYS = st.sampled_from(["a", "b", "c", "d", "e", "$tejun", 1])
VALUES = st.recursive(
    SCALARS | st.sampled_from([[0.25] * 300, [{"a": "x" * 90}] * 40, {str(n): "y" * 70 for n in range(70)}]),
    lambda inner: (
        st.lists(inner, max_size=6)
        | st.builds(lambda each, times: [each] * times, SCALARS, st.integers(0, 90))
        | st.tuples(inner, inner)
        | st.dictionaries(KEYS, inner)
    ),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(VALUES)
def test_any_value_comes_back_and_packs_the_same_from_its_encoded_form(tmp_path_factory, value):
    store = Store(tmp_path_factory.getbasetemp() / "values")
    run_id = TaskRunner({"steps": [{"id": "a", "module": "set"}]}, store=store.directory).run({"v": value}).run_id
    assert store.result(run_id)["initial_input"] == {"v": value}
    store.result(run_id, preview=300)
    secrets = Secrets(environment={})
    [[_, packed]] = Packer(secrets, lambda *_: None).pack({"v": value})
    assert Packer(secrets, lambda *_: None).repack(json.loads(dumps(encode(value, secrets)))) == packed
