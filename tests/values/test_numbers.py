import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from support.one_step import failure_of, outputs_of
from support.values import rendered, text_of, value_of

from tejun import TaskRunner
from tejun.language import ExpressionError

NAMES = {
    "prices": [Decimal("19.90"), Decimal("120.00"), Decimal("9.50")],
    "price": Decimal("19.90"),
    "long": Decimal("12345678901234567890.12"),
    "cells": ["9", "120", "", "35", " ", None],
    "cell": "80",
    "day": date(2026, 3, 1),
    "blank": "",
    "grouped": "1,200",
    "ids": ["9007199254740993123", "9007199254740993122"],
}


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("[price == 19.9, price != 19.9, price in [19.9], [price] == [19.9]]", "[true, false, true, true]"),
        ("[price <= 19.9, price >= 19.9, price > '9']", "[true, true, true]"),
        ("join(sorted(prices), ' ')", "9.50 19.90 120.00"),
        ("[price * 1.1, price + 0.1, -price // 2, -price % 2]", "[21.89, 20.0, -10, 0.1]"),
        ("[sum([price, 0.1, '1']), max(prices), len(unique([price, 19.9, '19.90']))]", "[21.0, 120.0, 1]"),
        ("[long, number(str(long)) == long]", "[12345678901234567890.12, true]"),
        ("[sum(cells), min(cells), max(cells)]", "[164, 9, 120]"),
        ("sorted(cells)", '["9", "35", "120", "", " ", null]'),
        ("sorted(['b', '10', 'a', '9'])", '["9", "10", "a", "b"]'),
        ("sorted([['10', 'a'], ['9', 'b']])", '[["9", "b"], ["10", "a"]]'),
        ("[cell * 2, cell + 1, cell - '5', cell / 8, cell % 3, -cell]", "[160, 81, 75, 10.0, 2, -80]"),
        ("[cell == 80, cell < '700', cell > 9, 80 in [cell]]", "[true, true, true, true]"),
        ("[{'80': 1}[80], {80: 2}[cell], cell in {80: 2}]", "[1, 2, true]"),
        ("[cell + '5', '0' * 3]", '["805", "000"]'),
        ("['2025-03-01' < '2026', '1.10' == '1.1', '007' == 7, '1' == true]", "[true, false, false, false]"),
        ("[max(['007', '010']), unique(['007', '7', 7])]", '["010", ["007", "7"]]'),
        ("[max(ids), int(ids[0]), len(unique(ids))]", "[9007199254740993123, 9007199254740993123, 2]"),
        ("sorted(['b', '2.5', '1,5', 'a'])", '["2.5", "1,5", "a", "b"]'),
        ("max(['3.20', '3.1'])", "3.20"),
        ("max(['10.100.200.201', '192.168.100.200'])", "192.168.100.200"),
        ("[day == '2026-03-01', '2026-03-01' in [day], len(unique([day, '2026-03-01']))]", "[true, true, 1]"),
        ("[round(2.675, 2), round('2.675', 2), round(2.5), round(1250, -2)]", "[2.68, 2.68, 2, 1200]"),
    ],
)
def test_a_number_is_a_number_whatever_it_came_as(expression, text):
    assert text_of("${str(" + expression + ")}", **NAMES) == text


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("sum(['1', '1,234'])", 'element 1 must be a number, not the text "1,234"; write `[replace('),
        ("int('1,23')", "if they follow a comma"),
        ("max([grouped, '950'])", 'the text "1,200" cannot be put in order'),
        ("sorted(['80%', '700%'])", 'replace(cell, "%", "")'),
        ("sum(['$80', '€700'])", "the amounts are in $ and €"),
        ("'$80' < '700 €'", "the amounts are in $ and €"),
        ("sum(['1,5', '2.5'])", '"1,5" and "2.5" do not use commas and points alike'),
        ("sum(['€5', '€1,200'])", 'element 1 must be a number, not the text "€1,200"'),
        ("['n/a'][0] * 2", "does not work on"),
        ("['12 kg'][0] * 2", "does not work on"),
        ("grouped > '950'", "cannot be put in order"),
        ("grouped * 2", "if decimals follow a point"),
        ("blank * 2", "give it a value"),
        ("max(['9', 'N/A', '120'])", 'element 1 is the text "N/A", among numbers'),
        ("number('2026_01')", "must be a number"),
        ("price / 0", "division by zero"),
        ("price ** 10000000", "too large"),
    ],
)
def test_what_is_not_certain_is_refused(expression, words):
    with pytest.raises(ExpressionError) as raised:
        value_of(expression, **NAMES)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("values", "expected"),
    [(["80", "700", "", "6"], ["", "6", "80", "700"]), (NAMES["prices"], sorted(NAMES["prices"]))],
)
def test_items_sort_by_number(values, expected):
    items = outputs_of("items.sort", items=[{"v": each} for each in values], by={"v": "ascending"})["items"]
    assert [item["v"] for item in items] == expected


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["34,500.50", "1,200", "950"], [34500.5, 1200, 950]),
        (["34.500,50 €", "1.200 €", "12,5 €"], [34500.5, 1200, 12.5]),
        (["1,234,567", "1,200"], [1234567, 1200]),
        (["¥1,200", "950円", "-¥5"], [1200, 950, -5]),
        (["$1,200", "$80"], [1200, 80]),
        (["\uff14\uff10\uff0e\uff15", "9", "\u22125"], [40.5, 9, -5]),
        (["1\u202f200", "1'100", "950"], [1200, 1100, 950]),
    ],
)
def test_amounts_are_read_where_they_are_certain(cells, numbers):
    expression = "[sum(cells), max(cells), min(cells)]"
    assert text_of("${str(" + expression + ")}", cells=cells) == str([sum(numbers), numbers[0], numbers[-1]])
    assert value_of("sorted(cells)", cells=cells) == cells[::-1]
    assert rendered("{{ cells|sum }}", cells=cells) == str(sum(numbers))


@pytest.mark.parametrize(
    ("cells", "totals"),
    [
        (["1,200", "", "950"], [2150, 951.2]),
        (["1,200", "1.500"], [1201.5, 1501.2]),
        (["€1.200", "€5"], [6.2, 1205]),
        (["(1,200)", "5"], [-1195, 3.8]),
        (["5%", "10%"], [15]),
        (["▲5", "10"], [5]),
    ],
)
def test_the_advice_on_an_uncertain_amount_works(cells, totals):
    with pytest.raises(ExpressionError) as raised:
        value_of("sum(cells)", cells=cells)
    assert [value_of(f"sum({fix})", cells=cells) for fix in re.findall("`(.*?)`", str(raised.value))] == totals


def test_items_sort_names_an_amount_that_it_cannot_read():
    message = failure_of("items.sort", items=[{"v": "950"}, {"v": "1,200"}], by={"v": "ascending"}).message
    assert 'cannot sort by "v": the text "1,200"' in message


def test_a_blank_does_not_become_zero():
    assert outputs_of("items.set", item={}, fields={"n": ""}, types={"n": "number"})["item"] == {"n": None}


@pytest.mark.parametrize(
    ("left", "right", "matches"),
    [
        ("42", 42, True),
        (Decimal("19.90"), 19.9, True),
        ("9007199254740993123", 9007199254740993123, True),
        ("9007199254740993123", 9007199254740993122, False),
        ("007", "7", False),
        ("007", 7, False),
        ("1.10", "1.1", False),
        (True, 1, False),
        (None, None, False),
        ("", "", False),
    ],
)
def test_what_merge_matches(left, right, matches):
    assert len(outputs_of("merge", left=[{"k": left}], right=[{"k": right}], by={"k": "k"})["items"]) == matches


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ cells|sum }} {{ cells|max }} {{ cells|min }} {{ (cells|sort)[:3]|join(' ') }}", "164 120 9 9 35 120"),
        ("{{ price == 19.9 }} {{ price * 1.1 }} {{ prices|tojson }}", "true 21.890 [19.9, 120.0, 9.5]"),
        ("{{ cell * 2 }} {{ cell > 9 }} {{ 6 < cell < '700' }} {{ 80 not in [cell] }}", "160 true true false"),
        ("{{ '0' * 3 }} {{ '%03d' % 7 }} {{ cell + '5' }}", "000 007 805"),
        ("{{ ids[0]|int }} {{ '2.675'|round(2) }} {{ 2.1|round(0, 'ceil') }}", "9007199254740993123 2.68 3.0"),
        ("{{ long|tojson }} {{ cell is even }} {{ cell is divisibleby 3 }}", "12345678901234567890.12 true false"),
        ("{{ [['120'], ['9']]|groupby(0)|map('first')|join(' ') }}", "9 120"),
        ("{{ blank|int(0) }} {{ 'ff'|int(base=16) }} {{ '1.5'|float }}", "0 255 1.5"),
        ("{{ ['6', '80', '700']|select('gt', 9)|join(' ') }}", "80 700"),
    ],
)
def test_numbers_in_a_template(template, text):
    assert rendered(template, **NAMES) == text


@pytest.mark.parametrize("expression", ["'34,500'|int", "'34,500'|int(0)", "'n/a'|float", "''|int", "none|int"])
def test_a_template_never_makes_a_zero_of_what_it_cannot_read(expression):
    message = failure_of("template", template="{{ " + expression + " }}").message
    assert message.startswith("line 1 of the template: the value before `| ")


VERSIONS = """
inputs:
  node: {default: 20.10}
variables: {python: 3.20, phone: +8190}
steps:
  - id: echo
    module: shell
    inputs:
      command: [sh, -c, 'echo "$@" $V', sh, 3.20, 0x1F, 12e3, "${python}"]
      env: {V: 1.10}
    outputs: {stdout: echoed}
  - id: keep
    module: python
    inputs:
      code: "def main(version): return {'version': version}"
      args: {version: "${python}"}
    timeout_seconds: 30
    outputs: {version: kept}
  - {id: ask, module: approval, inputs: {message: "go?"}}
outputs:
  text: py${python} ${kept} ${initial_input.node} ${phone} ${echoed}
  sum: ${python + 1}
"""


def test_an_unquoted_version_keeps_its_digits_through_a_resume():
    Path("flow.yaml").write_text(VERSIONS)
    parked = TaskRunner("flow.yaml", verbose=False, store="runs").run()
    assert parked.status == "waiting"
    result = TaskRunner("flow.yaml", verbose=False, store="runs").approve(parked.run_id)
    assert result.outputs == {"text": "py3.20 3.20 20.10 +8190 3.20 0x1F 12e3 3.20 1.10", "sum": 4.2}


def test_a_task_can_write_such_a_number_as_yaml():
    assert yaml.safe_dump([value_of("max(['0.50'])")]) == "- 0.5\n"
