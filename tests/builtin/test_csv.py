import csv
from pathlib import Path

import pytest
from fuzz.table_target import TABLE_SEEDS, table
from hypothesis import given, settings, strategies as st
from support.one_step import failure_of, outputs_of

from tejun import PermanentError, TaskRunner
from tejun.builtin.tables.reading import Layout, parse_csv
from tejun.builtin.tables.writing import format_csv

ROWS = [{"name": "Sato, K", "zip": "01234", "kg": "1,5"}, {"name": "鈴木", "zip": "", "kg": "2,0"}]
CLEAN = 'name,zip,kg\n"Sato, K",01234,"1,5"\n鈴木,,"2,0"\n'


def read(text, encoding="utf-8", **inputs):
    Path("a.csv").write_bytes(text.encode(encoding))
    return outputs_of("file.read", path="a.csv", **inputs)["content"]


def write(content, path="a.csv", **inputs):
    outputs_of("file.write", path=path, content=content, **inputs)
    return Path(path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "name;zip;kg\nSato, K;01234;1,5\n鈴木;;2,0\n",
        "sep=|\nname|zip|kg\nSato, K|01234|1,5\n鈴木||2,0\n",
        "Members\n" + CLEAN,
        "Members, by name\n" + CLEAN,
        "Members, 2026\nname;zip;kg\nSato, K;01234;1,5\n鈴木;;2,0\n",
        "Club,12,\nFrom,1.1.,\n,,\n" + CLEAN,
        "# exported, by hand\n# version 2\n" + CLEAN,
        CLEAN + "\x1a",
        f"```csv\n{CLEAN}```\n",
        "Members,,\nExported:,2026-01-02,\n,,\n" + CLEAN,
        "\n" + CLEAN.replace("\n", "\n\n") + ",,\n , ,\n",
        CLEAN.replace("\n", ",,\n"),
        'name, zip, kg\n"Sato, K", 01234, "1,5"\n鈴木, , "2,0"\n',
        CLEAN.replace("zip", " zip ").replace("01234", '="01234"'),
    ],
)
def test_files_as_spreadsheets_save_them(text):
    assert read(text) == ROWS


def test_excels_unicode_text():
    assert read("name\tzip\tkg\r\nSato, K\t01234\t1,5\r\n鈴木\t\t2,0\r\n", "utf-16") == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("", []),
        ("a,b\n", []),
        ("tag\nx;y\nz\n", [{"tag": "x;y"}, {"tag": "z"}]),
        ("a,b\n1\n2\n3,4\n", [{"a": "1", "b": ""}, {"a": "2", "b": ""}, {"a": "3", "b": "4"}]),
        ('a,b\n"1\r\n""2""",3\n', [{"a": '1\r\n"2"', "b": "3"}]),
        (",a\n0,x\n1,y\n", [{"column_1": "0", "a": "x"}, {"column_1": "1", "a": "y"}]),
        ("a,,c\n1,,3\n4,5,6\n", [{"a": "1", "column_2": "", "c": "3"}, {"a": "4", "column_2": "5", "c": "6"}]),
        ("a,b,\nx,1,u\ny,2,v\n", [{"a": "x", "b": "1", "column_3": "u"}, {"a": "y", "b": "2", "column_3": "v"}]),
        ("a;b, EUR\nx;1,5\n", [{"a": "x", "b, EUR": "1,5"}]),
        ("Stock,\nExported:,2026-01-02\n,\na,b\nx,y\n", [{"a": "x", "b": "y"}]),
        ("name,\nAda,good\nBob,bad\n", [{"name": "Ada", "column_2": "good"}, {"name": "Bob", "column_2": "bad"}]),
        ("name,\nx,1\ny,2\n", [{"name": "x", "column_2": "1"}, {"name": "y", "column_2": "2"}]),
        ("Name:,Comment\nAda,ok\nBo,no\n", [{"Name:": "Ada", "Comment": "ok"}, {"Name:": "Bo", "Comment": "no"}]),
        ("# id,kind\nx,y\nz,w\n", [{"# id": "x", "kind": "y"}, {"# id": "z", "kind": "w"}]),
        ("name,phone,phone\nx,1,2\n", [{"name": "x", "phone": "1", "phone_2": "2"}]),
        ("a,a,a_2\n1,2,3\n", [{"a": "1", "a_3": "2", "a_2": "3"}]),
        (",column_1\n1,2\n", [{"column_1_2": "1", "column_1": "2"}]),
        ("item,2026-01,2026-02\nx,1,2\n", [{"item": "x", "2026-01": "1", "2026-02": "2"}]),
        ('id,text\n1,"a;b\nc;d\ne;f\ng;h"\n', [{"id": "1", "text": "a;b\nc;d\ne;f\ng;h"}]),
        ("Stock\nitem,2025,2026\nx,1,2\n", [{"item": "x", "2025": "1", "2026": "2"}]),
        ("Name:,Age:\n\nx,1\ny,2\n", [{"Name:": "x", "Age:": "1"}, {"Name:": "y", "Age:": "2"}]),
        pytest.param("a,b\n1," + "x" * 500_000, [{"a": "1", "b": "x" * 500_000}], id="long cell"),
    ],
)
def test_other_shapes(text, rows):
    assert read(text) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n1,2,3\n", "a.csv:3: this row has 3 cells, but the header on line 1 names 2"),
        ("a,b\n1,2,3\n4,5,6\n", "a.csv:2: this row has 3 cells"),
        ("a,b\n\n1,2,3\n4,5,6\n", "a.csv:3: this row has 3 cells"),
        ("a,b,\n1,2,\n1,2,3,\n", "a.csv:3: this row has 3 cells"),
        ('[{"a": 1, "b": 2}]', "a.csv is JSON, not CSV"),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", "a.csv is a web page, not CSV"),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", "a.csv is a Markdown table, not CSV"),
        ('a,b\n1,2\n"3,4\n5,6\n', "a.csv:3: a quoted cell is not closed"),
    ],
)
def test_what_would_lose_data_is_refused(text, message):
    Path("a.csv").write_text(text)
    assert message in failure_of("file.read", path="a.csv").message


@pytest.mark.parametrize(
    ("text", "header_line", "first_row"),
    [
        ("price\n1,5\n2,5\n", 1, {"price": "1,5"}),
        ("name\nSato, K\nAbe, M\n", 1, {"name": "Sato, K"}),
        ("name\nAbe\nSato, K\nIto\n", 1, {"name": "Abe"}),
        ("tags\na;b\nc;d;e\nf;g\n", 1, {"tags": "a;b"}),
        ("tags\na;b\nc;d\n", 1, {"tags": "a;b"}),
        ("Stock,,\na,b,c\nx,,\ny,,\n", 2, {"a": "x", "b": "", "c": ""}),
        ("Stock,\nitem,count\nx,1\n", 2, {"item": "x", "count": "1"}),
        ("Members,\nname,email\nx,x@example.com\n", 2, {"name": "x", "email": "x@example.com"}),
        ("Staff list,\nname,comment\nAda,good\n", 2, {"name": "Ada", "comment": "good"}),
        ("名簿,\n氏名,部署\n佐藤,営業\n", 2, {"氏名": "佐藤", "部署": "営業"}),
        ("Details,Values\nitem,qty\nx,1\n", 2, {"item": "x", "qty": "1"}),
        ("Prices\nprice\n1\n2\n", 2, {"price": "1"}),
        ("city,2025\nNara,40\n", 1, {"city": "Nara", "2025": "40"}),
        ("Sales, Q1\n\nname,sold\nx,1\ny,2\n", 3, {"name": "x", "sold": "1"}),
        ("Who,,Sales\nname,city,sold\nx,y,1\n", 2, {"name": "x", "city": "y", "sold": "1"}),
        ("Members\n\nname\nAbe\n", 3, {"name": "Abe"}),
    ],
)
def test_where_two_lines_could_be_the_header_the_user_says_which(text, header_line, first_row):
    Path("a.csv").write_text(text)
    assert f"`header_line: {header_line}`" in failure_of("file.read", path="a.csv").message
    assert read(text, header_line=header_line)[0] == first_row


def test_a_separator_may_be_given():
    assert write([{"a": "1,5", "b": "x;y"}], separator=";") == 'a;b\n1,5;"x;y"\n'
    assert read("a:b,c\n1:2,3\n", separator=":") == [{"a": "1", "b,c": "2,3"}]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"separator": "tab"}, "one character"),
        ({"header_line": -1}, "from 1"),
        ({"header_line": [2, 1]}, "from 1"),
        ({"footer_lines": -1}, "number of rows"),
        ({"header_line": 1, "columns": ["a"]}, "has 3 columns"),
        ({"header_line": 9}, "no row starts"),
    ],
)
def test_an_option_that_cannot_be_right_is_refused(inputs, message):
    Path("a.csv").write_text(CLEAN, encoding="utf-8")
    assert message in failure_of("file.read", path="a.csv", **inputs).message


def test_the_hosts_limit_on_a_cell_is_left_as_it_was():
    before = csv.field_size_limit()
    assert len(read("a\n" + "x" * (before + 1))[0]["a"]) == before + 1
    assert csv.field_size_limit() == before


def test_the_header_has_every_key():
    assert write([{"a": 1, "b": None}, {"c": [1], "a": True}]) == "a,b,c\n1,,\ntrue,,[1]\n"


def test_lists_are_rows_and_tsv_has_tabs():
    assert write([["a", "b"], [1, 2]], "a.tsv") == "a\tb\n1\t2\n"


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t1", "'=1", "\uff1d1+1"])
def test_formulas_stay_text_and_are_read_back(formula):
    assert write([{"a": formula, "b": -5, "c": "-1.5"}]) == f"a,b,c\n'{formula},-5,-1.5\n"
    assert outputs_of("file.read", path="a.csv")["content"] == [{"a": formula, "b": "-5", "c": "-1.5"}]


def test_one_column_with_separators_is_read_back():
    rows = [{"tags": "a;b"}, {"tags": "c;d"}, {"tags": "e;f"}]
    assert read(write(rows)) == rows


def question(text, **inputs):
    Path("a.csv").write_bytes(text.encode())
    return failure_of("file.read", path="a.csv", **inputs).message


RAIN = "city,rain\nNara,40\nKobe,25\n"
RAIN_ROWS = [{"city": "Nara", "rain": "40"}, {"city": "Kobe", "rain": "25"}]


@pytest.mark.parametrize("text", ["1001,Ann,30\n1002,Bo,45\n", "1001;Ann;30\n", "2026-01-02,Ann,n/a\n2026-01-03,Bo,4"])
def test_a_file_without_a_header_loses_no_row(text):
    assert "`columns`" in question(text)
    assert read(text, columns=["id", "name", "age"])[0]["name"] == "Ann"
    assert read(text, header_line=0)[0]["column_2"] == "Ann"


def test_columns_can_replace_or_repeat_a_header():
    assert read(RAIN, columns=["a", "b"], header_line=1) == [{"a": "Nara", "b": "40"}, {"a": "Kobe", "b": "25"}]
    assert read(RAIN, columns=["city", "rain"]) == RAIN_ROWS


@pytest.mark.parametrize(
    "footer",
    [
        *(f"{label},65" for label in ["Total", "TOTAL:", "Grand total", "Sum", "Subtotal", "Summe", "Total (mm)", ""]),
        *(f"{label},65" for label in ["合計", "計", "小計", "合\u3000計", "【合計】", "Total rain", "関西計"]),
        "Total,66",
        "Total,=SUM(B2:B3)",
        ",=SUM(B2:B3)",
        "Average,32.5",
        ",32.5",
        ',"32,5"',
        "Total,65\nAverage,33",
        "Source: the weather office",
        "Source:,JMA",
        "※速報値,",
        "Figures are rounded to the nearest millimetre.",
        "(2 rows)",
        "Source: JMA, 2026",
        "All cities,65",
        "Min,25\nMax,40",
        "Total,65\n,\n* provisional,\nsee page two,",
    ],
)
def test_totals_and_notes_are_never_data_in_silence(footer):
    count = sum(line != "," for line in footer.split("\n"))
    message = question(RAIN + footer)
    assert "a.csv:4: " in message
    assert f"`footer_lines: {count}` to leave out" in message
    assert read(RAIN + footer, footer_lines=count) == RAIN_ROWS
    assert len(read(RAIN + footer, footer_lines=0)) == 2 + count


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (RAIN + "Ise,7\nJumlah,72\n", 5),
        (RAIN + "\nAll,65\n", 5),
        (RAIN + "Subtotal,65\nIse,7\n", 4),
        (RAIN + "Total,65\nIse,7\n", 4),
        (RAIN + RAIN, 4),
        (RAIN + ",65\nIse,7\n", 4),
        ("city,rain\nTotal,65\nNara,40\nKobe,25\n", 2),
        ("id,item,sold\n1,a,40\n2,b,25\n,,65\n", 4),
        ("id,sold\n1,40\n2,25\n,65\n", 4),
        ("area,city,rain\nWest,Nara,40\nWest,Kobe,25\nWest,Total,65\n", 4),
        ("item;cost\na;1.200,50 €\nb;99,50 €\n;1.300,00 €\n", 4),
        ('item,cost\na,"$1,200"\nb,($200)\n,"$1,000"\n', 4),
        ("name,city\nAda,Nara\nBo,Kobe\nTotal,2\n", 4),
        ("city,rain\nNara,40\nTotal,40\n", 3),
        pytest.param("city,rain\n" + "x,3\n" * 500 + ",1500\n", 502, id="long"),
    ],
)
def test_other_summaries_are_named_by_their_line(text, line):
    message = question(text)
    assert f"a.csv:{line}: " in message
    assert "`footer_lines: 0`" in message


def test_leaving_out_the_last_row_does_not_hide_the_totals_above_it():
    assert "`footer_lines: 2`" in question(RAIN + "Total,65\nSource: us\n", footer_lines=1)


@pytest.mark.parametrize(
    "units", [",mm", ",(kg)", ",[°C]", ",円", "-,mm", "name,mm", "Unit,furlongs", ",furlongs", ",-"]
)
@pytest.mark.parametrize("inputs", [{}, {"header_line": 1}])
def test_units_are_never_data_in_silence(units, inputs):
    text = RAIN.replace("\n", f"\n{units}\n", 1)
    message = question(text, **inputs)
    assert "a.csv:2: " in message
    assert "`header_line: [1, 2]`" in message
    assert read(text, header_line=[1, 2]) == RAIN_ROWS
    assert len(read(text, header_line=[1, 1])) == 3


@pytest.mark.parametrize(
    "text",
    [
        "company,sales\nShell,10\nTotal,40\nBP,20",
        "company,sales\nTotal,40\nShell,10\nBP,20",
        "company,country,sales\nShell,UK,10\nBP,UK,20\nTotal,France,40",
        "company,sales\nShell,10\nBP,20\nTotal Wine,40",
        "item,n\na,5\nb,5",
        "name,age\nAda,36\nBo,25\nMax,30",
        "name,site\nAda,www.a.example\nBo,https://b.example",
        "item,n,m\na,1,10\nb,2,20\nc,3,30",
        "item,n\na,1\nb,1\nc,1\nd,3",
        "item,n\na,0\nb,0\nc,0\n,0",
        "item,n\n時計,5\n温度計,6\n体重計,7",
        "item,n\na,n/a\nb,2\nc,",
        "item,n\na,absent\nb,2\nc,3\nd,absent\ne,4\nf",
        "item,n\na,<5\nb,12\nc,31",
        "item,n\n,1\nb,2\n,9",
        "month,sales\nJan,120\nFeb,130\nMar,250",
        "item,n\na,100\nb,200\nc,300\nd,600",
        "item,n,m\na,7,1\nb,12,5\nc,30,2\nd,49,4",
        "day,n\n2026-01-01,7\n2026-01-02,12\n2026-01-03,30\n2026-01-04,49",
        "item,n\n鉛筆,100\n定規,200\n時計,300",
        "id,name,n\n1,Ada,5\n2,Bo,8\n3,,9",
        "name,score\nAda,absent\nBo,40\nCy,50",
        "subject,votes\nHello,3\nBye,4\nRe: Hello,",
        "subject,from\nHello,Ada\nRe: Hello,Bo",
        "word,meaning\nadd,to join\nsum,a total",
    ],
)
def test_ordinary_data_is_not_asked_about(text):
    assert len(read(text)) == text.count("\n")


@pytest.mark.parametrize("amount", ["-12,50", "-1,234.50", "-1 234,5 €", "+3.5%", "-$5", "-12,50 EUR", "-1e3", "-"])
def test_amounts_are_no_formulas(amount):
    assert write([{"a": amount, "b": 1}], separator=";") == f"a;b\n{amount};1\n"


CELLS = st.text("ab1 ,;|\t\r\n\"'=-+@#:\x00\x1a\u2028町", max_size=6)
NAMES = CELLS.map(lambda text: " ".join(text.split())).filter(bool)


@st.composite
def tables(draw):
    names = draw(st.lists(NAMES, min_size=1, max_size=4, unique=True))
    row = st.fixed_dictionaries(dict.fromkeys(names, CELLS | st.sampled_from(["Total", "40", "-12,50", "mm", '="1"'])))
    return draw(st.lists(row.filter(lambda cells: any(map(str.strip, cells.values()))), min_size=1, max_size=5))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(tables(), st.sampled_from(",;\t|"))
def test_what_is_written_is_read_back_or_asked_about(rows, separator):
    text = format_csv(rows, separator)
    assert parse_csv(text, "a", Layout(header_line=[1, 1], footer_lines=0), print) == rows
    try:
        unaided = parse_csv(text, "a", Layout(), print)
    except PermanentError as error:
        unaided = str(error)
    assert unaided == rows or "`header_line: " in unaided or "`footer_lines: " in unaided


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(TABLE_SEEDS), st.integers(0, 80), st.integers(0, 9), CELLS)
def test_a_damaged_table_is_read_or_refused(seed, start, length, damage):
    assert table(TABLE_SEEDS[0])
    table(seed[:start] + damage.encode() + seed[start + length :])


def test_line_breaks_in_a_cell_survive_the_file():
    rows = [{"a": "x\ry", "b": "x\r\ny"}, {"a": "x\ny", "b": " "}]
    write(rows)
    assert outputs_of("file.read", path="a.csv")["content"] == rows


@pytest.mark.parametrize(
    ("before", "added", "encoding"),
    [
        ("", 'rain,city\r\n"1,5",津\r\n', "utf-8"),
        ("city,note,rain\nNara,,40\n", '津,,"1,5"\n', "utf-8"),
        ("\ufeffcity;rain\r\nNara;40", "\r\n津;1,5\r\n", "utf-8"),
        ("sep=|\nRain\n\ncity|rain\n", "津|1,5\n", "utf-8"),
        ("\ufeffcity\train\r\n", "津\t1,5\r\n", "utf-16-be"),
    ],
)
def test_appending_keeps_the_columns_and_the_dialect(before, added, encoding):
    Path("a.csv").write_bytes(before.encode(encoding))
    outputs_of("file.write", path="a.csv", content=[{"rain": "1,5", "city": "津"}], append=True)
    assert Path("a.csv").read_bytes() == (before + added).encode(encoding)


def test_appending_a_new_column_is_refused():
    Path("a.csv").write_text(RAIN)
    failure = failure_of("file.write", path="a.csv", content=[{"city": "Ise", "sun": 1}], append=True)
    assert 'it has no column "sun"' in failure.message
    assert Path("a.csv").read_text() == RAIN


def test_steps_that_append_at_once_write_one_header_and_every_row():
    inputs = {"path": "new/a.csv", "content": [{"n": "${item}", "x": "y"}], "append": True, "encoding": "utf-8-sig"}
    step = {"id": "add", "module": "file.write", "foreach": "${range(20)}", "max_concurrency": 8, "inputs": inputs}
    TaskRunner({"steps": [step]}, verbose=False).run().raise_for_status()
    rows = outputs_of("file.read", path="new/a.csv", footer_lines=0)["content"]
    assert sorted(int(row["n"]) for row in rows) == list(range(20))
