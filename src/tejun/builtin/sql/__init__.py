"""The `sql` task."""

import re
from typing import Any, TypedDict

from tejun import Context, PermanentError, RetryableError, import_extra
from tejun.builtin.inputs import data_path
from tejun.builtin.sql.query import SqlError


class SqlOutputs(TypedDict):
    rows: list[dict[str, Any]]
    count: int


def sql(database: str, query: str, ctx: Context, *, params: dict[str, Any] | None = None) -> SqlOutputs:
    """Run a `query` and return its `rows` as maps, and the `count` of rows returned or changed.

    `database` is the path of a SQLite file or a `postgresql://` URL (which needs the `postgres` extra).
    `query` is literal: `:name` stands for a value in `params`, and `IN (:names)` takes a list. Of several
    statements, the last gives the outputs.

    The statements are one transaction, so a failed attempt changes nothing. A busy or unreachable database
    may be retried by any step; a wrong query or a broken constraint never is.
    """
    scheme, is_url, _ = database.partition("://")
    try:
        if not is_url:
            from tejun.builtin.sql import sqlite

            path = None if database == ":memory:" else data_path(ctx, database)
            rows, count = sqlite.run(ctx, path, query, params or {})
        elif scheme in ("postgres", "postgresql"):
            import_extra("psycopg", "postgres")
            from tejun.builtin.sql import postgres

            rows, count = postgres.run(ctx, database, query, params or {})
        else:
            raise PermanentError(
                f"`database` is a SQLite file's path or a postgresql:// URL, not {scheme}://"
            )
    except (PermanentError, RetryableError) as error:
        ctx.sleep(0)  # raises if the error only comes from the step being cancelled
        if re.search(r"\bcommit(\s+\w+)?\s*;", query, re.IGNORECASE):
            raise SqlError(str(error)) from None  # what came before the query's own COMMIT may stand
        raise
    return {"rows": rows, "count": count}
