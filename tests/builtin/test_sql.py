import os
import sqlite3
import uuid
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.one_step import failure_of, outputs_of

from tejun import TaskRunner

SETUP = """
    CREATE TABLE notes (id BIGINT PRIMARY KEY, body TEXT);  -- it's :not a parameter;
    INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, '100%');
"""


def sql(database, query, **params):
    return outputs_of("sql", database=database, query=query, params=params)


@pytest.fixture
def sqlite():
    sql("data/notes.db", SETUP)
    return "data/notes.db"


@pytest.fixture
def postgres():
    server = os.environ.get("TEJUN_TEST_POSTGRES") or pytest.skip("set TEJUN_TEST_POSTGRES to a server's URL")
    schema = f"test_{uuid.uuid4().hex}"
    url = f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schema}"
    sql(url, f"CREATE SCHEMA {schema}; {SETUP}")
    yield url
    sql(url, f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


def test_values_arrive_as_data(database):
    row = {"id": 1234567890123456789, "body": "'); DROP TABLE notes; -- :id %s \\' 日本語\n"}
    assert sql(database, "INSERT INTO notes VALUES (:id, :body)", **row) == {"rows": [], "count": 1}
    assert sql(database, "SELECT * FROM notes WHERE id = :id", **row) == {"rows": [row], "count": 1}


@pytest.mark.parametrize(
    ("condition", "value", "ids"),
    [
        ("id IN (:v)", [1, 3], [1, 3]),
        ("id not in( :v )", [1, 3], [2]),
        ("id IN (:v)", [], []),
        ("id NOT IN (:v)", [], [1, 2, 3]),
        ("body IN (:v)", "a", [1]),
        ("body LIKE '1%' OR id % 2 = :v", 0, [2, 3]),
        (":v IS NULL OR body = :v", None, [1, 2, 3]),
        (":v IS NULL OR body = :v", "b", [2]),
        ("body <> 'it''s :x' /* :y' */ AND id = 1-:v -- :z", -1, [2]),
    ],
)
def test_parameters(database, condition, value, ids):
    rows = sql(database, f"SELECT id FROM notes WHERE {condition}\nORDER BY id", v=value)["rows"]
    assert [row["id"] for row in rows] == ids


@pytest.mark.parametrize(
    ("query", "outputs"),
    [
        ("UPDATE notes SET body = 'x' WHERE id < 3", {"rows": [], "count": 2}),
        ("WITH n AS (SELECT 1) DELETE FROM notes", {"rows": [], "count": 3}),
        ("DELETE FROM notes WHERE id = 1 RETURNING body", {"rows": [{"body": "a"}], "count": 1}),
        ("DELETE FROM notes; SELECT count(*) AS n FROM notes; -- done", {"rows": [{"n": 0}], "count": 1}),
        ("VACUUM", {"rows": [], "count": 0}),
    ],
)
def test_the_last_statement_gives_the_outputs(database, query, outputs):
    assert sql(database, query) == outputs


def test_a_map_is_stored_as_json(database):
    rows = sql(database, "UPDATE notes SET body = :v WHERE id = 1 RETURNING body", v={"町": [1]})["rows"]
    assert rows == [{"body": '{"町": [1]}'}]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("INSERT INTO notes VALUES (9, ''), (9, '')", "unique"),
        ("SELECT * FROM ntoes", "ntoes"),
        ("SELECT :nmae", "uses :nmae, but `params` holds name"),
        ("SELECT ${name}", "`query` is literal"),
        ("SELECT 1 AS id, 2 AS id", 'more than one column is named "id"'),
    ],
)
def test_a_failed_query_is_explained_and_changes_nothing(database, mistake, message):
    failure = failure_of("sql", database=database, query=f"DELETE FROM notes; {mistake}", params={"name": 1})
    assert failure.type == "PermanentError"
    assert message in failure.message.lower()
    assert sql(database, "SELECT * FROM notes")["count"] == 3


def test_a_failure_after_the_querys_own_commit_does_not_claim_that_nothing_happened(database):
    query = "BEGIN; DELETE FROM notes; COMMIT; SELECT * FROM ntoes"
    assert failure_of("sql", database=database, query=query).type == "SqlError"


def test_a_timeout_stops_the_query_and_frees_its_locks(database):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    failure = failure_of("sql", {"timeout_seconds": 1}, database=database, query=f"DELETE FROM notes; {endless}")
    assert "Timeout" in failure.type
    assert sql(database, "DELETE FROM notes")["count"] == 3


def test_writers_at_once_take_turns(database):
    query = "SELECT count(*) FROM notes; INSERT INTO notes VALUES (:id, '')"
    inputs = {"database": database, "query": query, "params": {"id": "${item}"}}
    step = {
        "id": "a",
        "module": "sql",
        "foreach": "${range(10, 26)}",
        "max_concurrency": 16,
        "inputs": inputs,
    }
    TaskRunner({"steps": [step]}).run().raise_for_status()
    assert sql(database, "SELECT * FROM notes")["count"] == 19


def test_sqlite_triggers_and_pragmas(sqlite):
    query = """
        PRAGMA journal_mode = WAL;
        CREATE TRIGGER stamp AFTER INSERT ON notes BEGIN UPDATE notes SET body = 'x'; END;
        INSERT INTO notes VALUES (4, :day) RETURNING body AS [a:b]
    """
    assert sql(sqlite, query, day=date(2026, 1, 2))["rows"] == [{"a:b": "2026-01-02"}]
    with closing(sqlite3.connect(sqlite)) as connection:
        assert connection.execute("SELECT DISTINCT body FROM notes").fetchall() == [("x",)]


def test_a_question_mark_points_to_named_parameters():
    assert "write :name instead of ?" in failure_of("sql", database=":memory:", query="SELECT ?").message


def test_a_mistyped_path_makes_no_database():
    assert "no database at" in failure_of("sql", database="ntoes.db", query="SELECT * FROM notes").message
    assert not Path("ntoes.db").exists()


def test_endless_rows_stop_at_the_limit():
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n"
    assert "limit of 1,000,000 rows" in failure_of("sql", database=":memory:", query=query).message


def test_another_kind_of_database_is_refused():
    assert "not mysql://" in failure_of("sql", database="mysql://127.0.0.1/a", query="SELECT 1").message


def test_postgres_casts_quoting_and_types(postgres):
    query = r"""
        SELECT :n::numeric AS n, $a$:x ' %$a$ AS dollars, E'\':x' AS escaped, /* /* :x */ :x */
               (:list::int[])[1:2] AS slice, :map::jsonb AS map, :id::uuid AS id, :day::date AS day
    """
    key = str(uuid.uuid4())
    params = {"n": "1.10", "map": {"a": 1}, "id": key, "day": "2026-01-02"}
    assert sql(postgres, query, list=[1, 2, 3], **params)["rows"] == [
        {
            "n": Decimal("1.10"),
            "dollars": ":x ' %",
            "escaped": "':x",
            "slice": [1, 2],
            "map": {"a": 1},
            "id": key,
            "day": date(2026, 1, 2),
        }
    ]


def test_postgres_casts_a_negative_number(postgres):
    assert sql(postgres, "SELECT :n::text AS n", n=-1)["rows"] == [{"n": "-1"}]


def test_a_missing_postgres_database_is_not_retried(postgres):
    url = urlsplit(postgres)._replace(path="/no_such_database").geturl()
    assert failure_of("sql", database=url, query="SELECT 1").type == "PermanentError"


def test_an_unreachable_postgres_may_be_retried(closed_port):
    url = f"postgresql://me@127.0.0.1:{closed_port}/a"
    assert failure_of("sql", database=url, query="SELECT 1").type == "RetryableError"


def test_the_password_in_a_url_is_never_shown(closed_port):
    url = f"postgresql://me:hunter2%zz@127.0.0.1:{closed_port}/a"
    message = failure_of("sql", database=url, query="SELECT 1").message
    assert "percent-encoded" in message
    assert "hunter2" not in message


def test_half_a_character_is_named():
    failure = failure_of("sql", database=":memory:", query="SELECT :a AS a", params={"a": "\ud83d"})
    assert failure.type == "PermanentError"
    assert "U+D83D, an unpaired surrogate" in failure.message
