"""Which requests and queries are safe to repeat."""

import pytest

from tejun.tasks.catalog import Catalog


def is_idempotent(task, **inputs):
    return Catalog().find(task).traits.is_idempotent(inputs)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        *(({"method": method, "body": ""}, True) for method in ("get", "HEAD", "Put", "DELETE", "OPTIONS")),
        *(({"method": method}, False) for method in ("post", "PATCH", "LOCK")),
        *(({name: value}, False) for name, value in (("json", {}), ("json", False), ("form", {}), ("body", ""))),
        ({"json": None}, True),
        ({"json": {}, "headers": {"IDEMPOTENCY-key": 0}}, True),
        *(({"json": {}, "headers": {"Idempotency-Key": key}}, False) for key in (None, "", " ")),
        ({"json": {}, "headers": "not a map"}, False),
    ],
)
def test_http(inputs, expected):
    assert is_idempotent("http", **inputs) is expected


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), max(a)::numeric(9, 2) FROM t WHERE id IN (:ids) AND (a = :a OR b IN (1, 2));",
        "/* don't DELETE; */ select 'update; drop' AS \"into\" -- ; delete\n; VALUES (1)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT replace(i, 1, 2) FROM n",
        "(SELECT 1) UNION (SELECT 2)",
    ],
)
def test_a_query_that_only_reads(query):
    assert is_idempotent("sql", query=query) is True


@pytest.mark.parametrize(
    "query",
    [
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "WITH n AS (SELECT 1) REPLACE INTO t SELECT * FROM n",
        "SELECT * INTO copy FROM t",
        "SELECT 1; DROP TABLE t",
        "SELECT 1 /* ' */; DROP TABLE t /* ' */",
        "SELECT 1 /* /* */ ' */; DROP TABLE t; -- '",
        "SELECT 1 /* -- */; DROP TABLE t",
        r"SELECT E'\''; DROP TABLE t; -- '",
        "SELECT $$'$$; DROP TABLE t; -- '",
        "SELECT nextval('ids')",
        "SELECT * FROM place_order /* now */ (1)",
        'SELECT "place_order"(1)',
        "SELECT shop.count(1)",
        "EXPLAIN ANALYZE DELETE FROM t",
        "PRAGMA user_version = 2",
        "SELECT 1 /* never closed",
    ],
)
def test_a_query_that_may_write(query):
    assert is_idempotent("sql", query=query) is False
