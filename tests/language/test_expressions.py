import datetime
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st

from tejun import TaskRunner, WorkflowError

DATA = {
    "n": 3,
    "word": "No",
    "nothing": None,
    "rows": [{"name": "b", "age": 2}, {"name": "a", "age": 1}],
    "odd": {"items": 1, "from": 2, "_id": 3, "ｶﾅ": 4, "b-c": 5, "if": 6, "null": 7},
    "thing": SimpleNamespace(size=9, _hidden=1, day=datetime.date(2026, 1, 2), lazy=(n for n in "ab")),
}


def run(text):
    variables = {name: f"${{initial_input.{name}}}" for name in DATA}
    step = {"id": "a", "module": "set", "inputs": {"value": text}}
    return TaskRunner({"variables": variables | {"len": 1, "ｶﾅ": 8, "from": 9}, "steps": [step]}).run(DATA)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("n * 2 + 1 - 7 // 2 % 2 ** 2", 4),
        ("1 < n <= 3 and not nothing", True),
        ("[true, false, null, -n, 1.5]", [True, False, None, -3, 1.5]),
        ("[odd.items, odd.from, odd._id, odd.ｶﾅ, odd['b-c'], odd.if, odd.null]", [1, 2, 3, 4, 5, 6, 7]),
        ("[ｶﾅ, from, len + len(word)]", [8, 9, 3]),
        ("thing.size", 9),
        ("rows[-1].name + word[::-1]", "aoN"),
        ("'a' in ['a'] and 'x' not in odd and nothing is null", True),
        ("word or 'none'", "No"),
        ("[1 if not word else 0, 1 if n and word else 0, bool(word or nothing), not word]", [1, 0, False, False]),
        ("n\n  + 1", 4),
        ("'yes' if word else 'no'", "no"),
        ("[bool(x) for x in ['FALSE', 'off', '0', '', 'x', 0, [0]]]", [False] * 4 + [True, False, True]),
        ("[1 if x else 0 for x in ['0.00', '-0.0', '0.01', '000', '0.0.0']]", [0, 0, 1, 1, 1]),
        ("[r.name for r in sorted(rows, 'age') if r.age]", ["a", "b"]),
        ("{r.name: i for i, r in enumerate(rows)}", {"b": 0, "a": 1}),
        ("[a + b for a in range(2) for b in [10, 20]]", [10, 20, 11, 21]),
        ("{**rows[0], 'age': {'k': '}'}}", {"name": "b", "age": {"k": "}"}}),
        ("[*range(2), 5]", [0, 1, 5]),
        (
            "[default(unset, 1), default(nothing, 2), default(rows[5].x, 3), default(nothing.x, 4), default(0, 5)]",
            [1, 2, 3, 4, 0],
        ),
        ("join([1, 'a', null], '\n') + join(['b', 'c'], '\\n')", "1\na\nb\nc"),
        (
            "[int('7'), int(2.9), float('1.5'), abs(-1), round(2.567, 1), str([1]), str(null)]",
            [7, 2, 1.5, 1, 2.6, "[1]", ""],
        ),
        ("[min(3, 1), max([1, 5]), sum(r.age for r in rows), any([0, 1]), all([])]", [1, 5, 3, True, True]),
        ("unique([1, true, 1, {'a': [1]}, {'a': [1]}])", [1, True, {"a": [1]}]),
        ("sorted(flatten([[1, 3], 2]), reverse=true)", [3, 2, 1]),
        ("zip(keys(rows[0]), values(rows[0]))", [["name", "b"], ["age", 2]]),
        ("split(upper(trim(' a,b ')), ',') + [lower(replace(word, 'o', 'O!'))]", ["A", "B", "no!"]),
        ("[starts_with(word, 'N'), ends_with(word, 'N'), matches('a1', '\\d$')]", [True, False, True]),
        (
            "format_date('2026-01-01T20:00:00Z', '%m/%d %H', 'Asia/Tokyo') + format_date(thing.day)",
            "01/02 052026-01-02",
        ),
        ("str([number('5'), number(10 / 2), number('0.5'), number(true)])", "[5, 5, 0.5, 1]"),
        ("[sum(['1', '2.5', null]), round('2.6'), abs('-1'), range('2'), range(4 / 2)]", [3.5, 3, 1, [0, 1], [0, 1]]),
        ("[sorted([2, null, 1, null]), sorted([1, null, 2], reverse=true)]", [[1, 2, None, None], [2, 1, None]]),
        ("[min([null, 2]), max(null, 1)]", [2, 1]),
        (
            "[format_date(x) for x in ['2026/1/2', '2026年1月2日', '2026.01.02 10:00', 'Fri, 02 Jan 2026 09:00 GMT']]",
            ["2026-01-02"] * 4,
        ),
        ("url_quote('a/b c&日')", "a%2Fb%20c%26%E6%97%A5"),
        ("from_json(to_json({'k': '日本'}))", {"k": "日本"}),
    ],
)
def test_values(expression, value):
    assert run("${" + expression + "}").raise_for_status()["value"] == value


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("word.upper()", "methods such as .upper() cannot be called"),
        ("__import__('os')", 'no function is named "__import__"'),
        ("(lambda: 1)()", "not a valid expression"),
        ("[x := 1]", "do not support"),
        ("f'{n}'", "f-strings"),
        ("n | upper", "no | filters"),
        ("n && word", "write `and`"),
        ("1if n else 2", "put a space after the number"),
        ("{n}", "one pair of braces"),
        ("len()", "it takes len(value)"),
        ("n) + (n", "not a valid expression"),
        ("env[word]", "name one variable"),
        ("'open", "never closed"),
        ("", "empty"),
        ("(" * 5000 + "1" + ")" * 5000, "nests deeper"),
        ("+".join("1" * 5000), "nests deeper"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_outside_the_subset_is_a_load_error(expression, words):
    with pytest.raises(WorkflowError) as raised:
        run("${" + expression + "}")
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("rows[0].nmae", 'rows.0 has no key "nmae" (did you mean "name"?)'),
        ("wrod", 'did you mean "word"?'),
        ("env.TEJUN_NEVER_SET", "the environment variable TEJUN_NEVER_SET is not set"),
        ("word + n", 'does not work on the text "No" and 3; convert one'),
        ("-word", "a sign needs a number"),
        ("rows[4 / 4]", "divide with //"),
        ("rows.length", "use len()"),
        ("inputs.n", "initial_input.NAME"),
        ("max([])", "no value to choose from"),
        ("max(rows, 'age')", "different kinds"),
        ("format_date(0, 'YYYY-MM-DD')", "the format has no %"),
        ("format_date(1700000000000)", "divide milliseconds by 1000"),
        ("format_date('01/02/2026')", "write the year first"),
        ("n / 0", "division by zero"),
        ("default(n / 0, 1)", "division by zero"),
        ("from_json('{')", "not valid JSON"),
        ("thing._hidden", 'has no "_hidden"'),
        ("thing.__class__", 'has no "__class__"'),
        ("thing['__dict__']", 'has no "__dict__"'),
        ("sorted([thing], '__class__')", 'has no "__class__"'),
        ("thing.lazy.gi_frame", 'has no "gi_frame"'),
        ("word.format", 'has no "format"'),
        ("9**9**9", "limit of 4,000 digits"),
        ("range(10**10)", "limit of 5,000,000 elements"),
        ("word * 10**10", "limit of 200,000,000 characters"),
        ("[[[0] * 1000] * 1000] * 1000", "limit of 5,000,000 elements"),
        ("'%999999999d' % 1", "does not format text"),
        ("[1 for a in range(2000) for b in range(2000) if false]", "limit of 1,000,000 rounds"),
    ],
)
def test_what_cannot_be_evaluated_fails_the_step(expression, words):
    error = run("${" + expression + "}").error
    assert words in error.message
    assert expression[:20] in error.excerpt


def test_env_is_read_once_when_the_run_starts(monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    repaint = {"code": "import os\ndef main(): os.environ['COLOUR'] = 'blue'"}
    flow = {"steps": [{"id": "a", "module": "python", "inputs": repaint}], "outputs": {"colour": "${env.COLOUR}"}}
    assert TaskRunner(flow).run().outputs == {"colour": "red"}


PIECES = [*DATA, *"()[]{}.,:*+-%<'\"\\\n$09", "**", " for x in ", " if ", " else ", " not ", "join(", "default("]


def test_any_expression_gives_a_value_or_a_clear_error():
    statuses = set()

    @settings(max_examples=1000)
    @given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6))
    def attempt(pieces):
        try:
            result = run("${" + "".join(pieces) + "}")
        except WorkflowError:
            return
        statuses.add(result.status)
        assert result.status == "succeeded" or result.error.type in ("UnsetError", "ExpressionError")

    attempt()
    assert statuses == {"succeeded", "failed"}
