import json
import subprocess

import pytest
from support.n8n import START, Imported, needs_node, node, setting, through

pytestmark = pytest.mark.usefixtures("folder")

ITEM = {"n": 5, "five": "5", "word": " Tea ", "no": "no", "zero": 0, "none": None, "a b": {"c": [1, 2, 3]}}
ITEM |= {"box": {"length": 40}, "blank": "", "half": 2.5}
ITEM |= {"users": [{"name": "Ann", "age": 30}, {"name": "Bo", "age": 9}], "text": '{"k": 1}'}

PLAIN = [
    "$json['a b'].c[1]",
    "$json.missing",
    "$json.none?.deeper",
    "$json.missing ?? 'x'",
    "$json.zero ?? 1",
    "$json.zero || $json.missing || 'last'",
    "$json.n && $json.word",
    "$json.no ? 'truthy' : 'falsy'",
    "$json.zero ? 1 : $json.none ? 2 : 3",
    "!$json.missing",
    "!!$json.no",
    "$json.five * 2",
    "'#' + $json.n * 4 / 2",
    "10 - ($json.n - 1)",
    "$json.n + 1 + '!'",
    "$json.five > 4",
    "$json.blank > 4",
    "'#' + ($json.half + 0.5)",
    "$json.missing < 1",
    "$json.none < 1",
    "$json.n === 5 && $json.five !== 5",
    "$json.missing == null",
    "$json.word.trim().toUpperCase()",
    "$json.word.includes('ea')",
    "$json.word.split('e').length",
    "$json.word.slice(1, -1)",
    "[$json.users.length, $json.box.length]",
    "`${$json.n} of ${$json['a b'].c.join('/')}`",
    "JSON.parse($json.text).k",
    "$json.users.filter(u => u.age > 10).map(u => u.name)",
    "({id: $json.n, list: [$json.no, -1.5, '${x}']})",
    "Math.max($json.n, 7)",
    "encodeURIComponent($json.word)",
]
SCRIPTED = [
    "$json.five == 5",
    "$json.missing === null",
    "$json.n % 2",
    "$json.word.replace(/\\s/g, '_')",
    "$json.n.toFixed(2)",
    "$json.none?.trim()",
    "$json.users.map((u, i) => i)",
    "(() => { return $json.n })() // five",
    "typeof $json.n",
]


@needs_node
@pytest.mark.parametrize("sources", [PLAIN, SCRIPTED])
def test_expressions_give_what_javascript_gives(sources):
    fields = {f"e{n}": f"={{{{ {source} }}}}" for n, source in enumerate(sources)}
    imported = Imported([START, setting("Out", **fields)])
    program = (
        f"const $json = {json.dumps(ITEM)}; console.log(JSON.stringify([{''.join(f'{s}{chr(10)},' for s in sources)}]))"
    )
    expected = json.loads(subprocess.run(["node", "-e", program], capture_output=True, check=True).stdout)
    found = imported.outputs([ITEM])["out"][0].values()
    assert dict(zip(sources, map(json.dumps, found), strict=True)) == dict(
        zip(sources, map(json.dumps, expected), strict=True)
    )
    assert imported.text.count("() => ") - imported.text.count("(() => ") == (
        len(sources) if sources is SCRIPTED else 0
    )


def test_text_around_expressions_stays_text():
    fields = {"a": "=${HOME} ${{ $json.n }} {{ $json.missing }}!", "b": "{{ $json.n }} ${secrets.X}", "c": "=plain"}
    expected = {"a": "${HOME} $5 !", "b": "{{ $json.n }} ${secrets.X}", "c": "plain"}
    assert through([ITEM], setting("Out", **fields)) == [expected]


def test_variables_become_env_or_secrets(monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    monkeypatch.setenv("SHOP_API_KEY", "k-1234")
    imported = Imported(
        [START, setting("Out", a="={{ $env.REGION }}", b="={{ $env.SHOP_API_KEY }}", c="={{ $env.UNSET || 'x' }}")]
    )
    assert imported.outputs()["out"] == [{"a": "eu", "b": "k-1234", "c": "x"}]
    assert "${secrets.SHOP_API_KEY}" in imported.text


@needs_node
def test_dates_and_added_methods():
    day = "DateTime.fromISO('2026-01-31T23:30:00Z')"
    sources = {
        "zone": f"{day}.toISO()",
        "month": f"{day}.minus({{days: 1}}).plus(1, 'month').toFormat(\"EEE d MMM yyyy 'at' HH:mm\")",
        "week": f"{day}.startOf('week').toISODate()",
        "end": f"{day}.endOf('month').toISO()",
        "now": "$now > $today.minus(1)",
        "parts": f"[{day}.weekdayLong, {day}.weekNumber, {day}.daysInMonth, {day}.toFormat('DDD T ZZZ')]",
        "gap": f"{day}.diff(DateTime.utc(2026, 1, 30, 11, 30), 'days').days",
        "read": "['Tue, 05 Mar 2024 10:20:30 GMT', '2024-03-05 10:20', 'soon'].map((t) => t.toDateTime().toISO())",
        "lists": "[[{k: 1, v: 1}, {k: 1, v: 2}].unique('k'), [1, 2, 3].chunk(2), [1, 2].difference([1])]",
        "empty": "[$ifEmpty(true, 'x'), $ifEmpty(0, 'x'), $ifEmpty([], 'x')]",
        "methods": "[$json.list.sum(), ''.isEmpty(), $json.list.isNotEmpty(), (2.345).round(1), $ifEmpty('', 'x')]",
    }
    out = setting("Out", **{name: f"={{{{ {source} }}}}" for name, source in sources.items()})
    assert Imported([START, out], settings={"timezone": "Asia/Tokyo"}).outputs([{"list": [1, 2]}])["out"] == [
        {
            "zone": "2026-02-01T08:30:00.000+09:00",
            "month": "Sat 28 Feb 2026 at 08:30",
            "week": "2026-01-26",
            "end": "2026-02-28T23:59:59.999+09:00",
            "now": True,
            "parts": ["Sunday", 5, 28, "February 1, 2026 08:30 +0900"],
            "gap": 1.5,
            "read": ["2024-03-05T19:20:30.000+09:00", "2024-03-05T10:20:00.000+09:00", None],
            "lists": [[{"k": 1, "v": 1}], [[1, 2], [3]], [2]],
            "empty": [True, 0, "x"],
            "methods": [3, True, True, 2.3, "x"],
        }
    ]


def test_what_is_missing_is_empty():
    fields = {
        "a": "={{ $json.missing.isEmpty() }}",
        "b": "={{ $json.none.isNotEmpty() }}",
        "c": "={{ $json.no.isEmpty() }}",
    }
    assert through([ITEM], setting("Out", **fields)) == [{"a": True, "b": False, "c": False}]


@needs_node
@pytest.mark.parametrize(
    ("source", "message"),
    [("$json.word.toSnakeCase()", "toSnakeCase is not a function"), ("$now.ordinal", "provide DateTime's ordinal")],
)
def test_what_is_not_provided_fails_the_step(source, message):
    result = Imported([START, setting("Out", a=f"={{{{ {source} }}}}")]).run(items=[ITEM])
    assert message in result.error.message


@needs_node
@pytest.mark.parametrize(
    ("kind", "parameters", "expected"),
    [
        ("code", {"jsCode": "const items = $input.all(); return {count: items.length}"}, [{"count": 2}]),
        ("code", {"jsCode": "return [{t: `a\n b ${$json.n}`}]"}, [{"t": "a\n b 1"}]),
        ("code", {"mode": "runOnceForEachItem", "jsCode": "return $itemIndex ? {m: $json.n} : null"}, [{"m": 2}]),
        ("function", {"functionCode": "return items.reverse()"}, [{"n": 2}, {"n": 1}]),
        ("functionItem", {"functionCode": "item.n *= 2; return item"}, [{"n": 2}, {"n": 4}]),
        ("sort", {"type": "code", "code": "return b.json.n - a.json.n"}, [{"n": 2}, {"n": 1}]),
    ],
)
def test_code_nodes(kind, parameters, expected):
    assert through([{"n": 1}, {"n": 2}], node("Code", kind, **parameters)) == expected


@needs_node
def test_code_does_not_run_without_items():
    assert through([], node("Code", "code", jsCode="throw new Error('ran')")) == []


def test_importing_runs_no_code_and_names_what_it_cannot_provide(folder):
    source = "require('fs').writeFileSync('ran', ''); return $getWorkflowStaticData('global')"
    imported = Imported([START, node("Code", "code", jsCode=source)])
    assert "uses `$getWorkflowStaticData`" in imported.report
    assert not (folder / "ran").exists()
