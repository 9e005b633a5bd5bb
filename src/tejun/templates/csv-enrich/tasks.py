"""Takes the values to look up out of the rows, and puts the answers back in."""

from typing import Any, TypedDict

from tejun import PermanentError, task

Row = dict[str, Any]

ERROR_COLUMN = "lookup_error"


class Picked(TypedDict):
    values: list[str]


class Merged(TypedDict):
    enriched: list[Row]
    failed: list[Row]


@task("PickColumn")
def pick_column(rows: list[Row], column: str) -> Picked:
    """The `values` in a column, each once, leaving out empty cells."""
    return {"values": list(dict.fromkeys(filter(None, cells(rows, column))))}


@task("MergeReplies")
def merge_replies(rows: list[Row], column: str, replies: list[Any], errors: list[Row]) -> Merged:
    """Split rows into the `enriched`, with their reply's fields, and the `failed`, with the reason.

    `replies` pairs each value with its reply. A field that shares a column's name is added as `lookup_NAME`.
    """
    reply_to = dict(replies)
    reasons = {error["item"]: error["message"] for error in errors} | {"": f"the {column} is empty"}
    merged: Merged = {"enriched": [], "failed": []}
    for row, value in zip(rows, cells(rows, column), strict=True):
        row.pop(ERROR_COLUMN, None)  # The failures of an earlier run can be run again.
        if isinstance(reply := reply_to.get(value), dict):
            fields = {f"lookup_{name}" if name in row else name: field for name, field in reply.items()}
            merged["enriched"].append(row | fields)
        else:
            merged["failed"].append(row | {ERROR_COLUMN: reasons.get(value, "the reply is not a JSON object")})
    return merged


def cells(rows: list[Row], column: str) -> list[str]:
    """A column's cells, whatever the letter case of its name."""
    if not rows:
        return []
    names = [column] if column in rows[0] else [name for name in rows[0] if name.lower() == column.lower()]
    if len(names) != 1:
        raise PermanentError(f'no one column is named "{column}"; give -i column= one of: {", ".join(rows[0])}')
    return [row[names[0]].strip() for row in rows]
