"""Operators, functions, tasks, templates, scripts and the journal give the same answers, whatever a number came as."""

import json
import shutil
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings, strategies as st
from support.one_step import outputs_of
from support.values import rendered, value_of

from tejun.language import to_json, to_text
from tejun.language.numbers import with_spelling
from tejun.storage.codec import decode, encode
from tejun.tasks.masking.secrets import Secrets

KINDS = [
    lambda number: number,
    lambda number: int(number) if number == int(number) else float(number),
    float,
    str,
    lambda number: with_spelling(float(number), str(number)),
]
HUNDREDTHS = st.integers(-300, 300) | st.integers(-(10**11), 10**11)
IDS = st.integers(2**62, 2**62 + 3)
AMOUNTS = st.builds(lambda count, kind: kind(Decimal(count).scaleb(-2)), HUNDREDTHS, st.sampled_from(KINDS))
NUMBERS = AMOUNTS | IDS | IDS.map(str) | IDS.map(Decimal)
COLUMNS = st.lists(NUMBERS, min_size=1, max_size=8)


def true_value(number):
    return Fraction(str(number))


def read_json(text):
    return json.loads(text, parse_float=Fraction)


@given(NUMBERS, NUMBERS)
def test_comparisons(a, b):
    x, y = true_value(a), true_value(b)
    expression = "[a < b, a <= b, a == b, a != b, a in [b], a > b]"
    expected = [x < y, x <= y, x == y, x != y, x == y, x > y]
    assert value_of(expression, a=a, b=b) == expected
    assert read_json(rendered("{{ " + expression + " }}", a=a, b=b)) == expected


@given(AMOUNTS, AMOUNTS, st.integers(-9, 9).filter(bool))
def test_arithmetic(a, b, n):
    x, y = true_value(a), true_value(b)
    expression = "[a - b, a * b, a + n, a / n, a // n, a % n, -a]"
    found = read_json(to_json(value_of(expression, a=a, b=b, n=n)))
    assert found == pytest.approx([x - y, x * y, x + n, x / n, x // n, x % n, -x], rel=1e-12, abs=1e-6)
    assert read_json(rendered("{{ " + expression + " }}", a=a, b=b, n=n)) == found


@given(AMOUNTS, st.integers(-1, 2))
def test_rounding(a, digits):
    expected = round(true_value(a), digits)
    assert true_value(value_of("round(a, digits)", a=a, digits=digits)) == expected
    assert true_value(rendered("{{ a | round(digits) }}", a=a, digits=digits)) == expected


@settings(max_examples=50)
@given(COLUMNS)
def test_order_and_totals(column):
    expected = sorted(map(true_value, column))
    cells, items = [*column, "", None], [{"v": each} for each in column]
    by_task = outputs_of("items.sort", items=items, by={"v": "ascending"})["items"]
    assert [true_value(item["v"]) for item in by_task] == expected
    for answers in (
        value_of("[sorted(cells), min(cells), max(cells), sum(cells)]", cells=cells),
        read_json(rendered("{{ [cells|sort, cells|min, cells|max, cells|sum] }}", cells=cells)),
    ):
        in_order, least, greatest, total = answers
        assert list(map(true_value, in_order[:-2])) == expected
        assert (true_value(least), true_value(greatest)) == (expected[0], expected[-1])
        assert true_value(total) == pytest.approx(sum(expected), rel=1e-12, abs=1e-5)


@settings(max_examples=50)
@given(COLUMNS, COLUMNS)
def test_merge_and_unique_go_by_the_equals_sign(left, right):
    sides = {"left": [{"a": each} for each in left], "right": [{"b": each} for each in right]}
    pairs = outputs_of("merge", **sides, by={"a": "b"})["items"]
    assert pairs == value_of("[{**x, **y} for x in left for y in right if x.a == y.b]", **sides)
    assert len(value_of("unique(left)", left=left)) == len(set(map(true_value, left)))


@given(NUMBERS | st.decimals(allow_nan=False, allow_infinity=False, places=25))
def test_json_and_the_journal_keep_a_number(number):
    stored = decode(json.loads(json.dumps(encode(number, Secrets(())))), None)
    assert (type(stored), to_text(stored)) == (type(number), to_text(number))
    assert true_value(read_json(to_json([stored]))[0]) == true_value(number)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@settings(max_examples=8)
@given(COLUMNS.map(lambda column: [each for each in column if not isinstance(each, str)]))
def test_scripts_get_the_same_numbers(column):
    expected = [true_value(each) for each in column if each > 1]
    scripts = {
        "python": "def main(column): return [each for each in column if each > 1]",
        "javascript": "function main({column}) { return column.filter((each) => typeof each != 'string' && each > 1) }",
    }
    for module, code in scripts.items():
        assert list(map(true_value, outputs_of(module, code=code, args={"column": column})["result"])) == expected
