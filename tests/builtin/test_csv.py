import csv
from pathlib import Path

import pytest
from support.one_step import failure_of, outputs_of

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
        ('a,b\n"1\r\n""2""",3\n', [{"a": '1\n"2"', "b": "3"}]),
        (",a\n0,x\n1,y\n", [{"column_1": "0", "a": "x"}, {"column_1": "1", "a": "y"}]),
        ("a,,c\n1,,3\n4,5,6\n", [{"a": "1", "column_2": "", "c": "3"}, {"a": "4", "column_2": "5", "c": "6"}]),
        ("a,b,\nx,1,u\ny,2,v\n", [{"a": "x", "b": "1", "column_3": "u"}, {"a": "y", "b": "2", "column_3": "v"}]),
        ("a;b, EUR\nx;1,5\n", [{"a": "x", "b, EUR": "1,5"}]),
        ("Stock,\nExported:,2026-01-02\n,\na,b\nx,y\n", [{"a": "x", "b": "y"}]),
        ("Stock,,\na,b,c\nx,,\ny,,\n", [{"a": "x", "b": "", "c": ""}, {"a": "y", "b": "", "c": ""}]),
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
        (",column_1\n1,2\n", '2 columns are named "column_1"'),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", "a.csv is a web page, not CSV"),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", "a.csv is a Markdown table, not CSV"),
        ("a,b,a\n1,2,3\n", 'a.csv:1: 2 columns are named "a"'),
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
        ("name,\nx,1\ny,2\n", 1, {"name": "x", "column_2": "1"}),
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
    [({"separator": "tab"}, "one character"), ({"header_line": 0}, "from 1"), ({"header_line": 9}, "no row starts")],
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
