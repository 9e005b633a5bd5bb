"""Which row names a table's columns. A title may stand above it, and units below it."""

import re
from collections import Counter

from tejun.tasks.errors import PermanentError

from .cells import Row, column_kinds, kind_of, stands_apart

_COMMENT_OR_LABEL = re.compile(r"#[# ]|.*[:\uff1a]\s*\Z")
_YEAR = re.compile(r"(19|20)\d\d")
_USUAL_NAMES = re.compile(
    r"(?:\w+[ _])?(?:id|name|title|city|country|address|e-?mail|phone|status|type|category|comments?|notes?|description"
    r"|role|department|team|item|product|key|value|word|meaning|question|answer|code)"
    r"|名前|氏名|.{1,3}名|名称|住所|部署|備考|コメント|項目|内容",
    re.IGNORECASE,
)


def find_header(rows: list[Row], name: str) -> int:
    """The index of the header among a file's first rows. Raises where two rows could be it, or none."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1) or Counter([1])
    usual = max((count, width) for width, count in widths.items())[1]
    index = next((n for n, row in enumerate(rows) if len(row.cells) >= usual and not _is_note(row)), 0)
    if index and not _is_under_title(rows, index):
        if _may_be_title(rows, index):
            raise _two_headers(name, rows[0], rows[index])
        index = 0
    header, *body = rows[index:]
    if _is_data(header, body):
        raise PermanentError(
            f"{name}:{header.line}: {header.quoted()} looks like data, not a header; name the columns of a file "
            f"that has no header with `columns`, or give `header_line: {header.line}` if this is one"
        )
    if len(body) > 1 and stands_apart(body[0], rows) and not _is_data(body[0], body[1:]):
        raise _two_headers(name, header, body[0])
    return index


def refuse_second_header(header: Row, body: list[Row], name: str) -> None:
    """Raise if the row under the header holds units or further names, where the rows below it hold values."""
    if len(body) > 1 and _is_second_header(second := body[0], body[1:]):
        top, line = header.line, second.line
        raise PermanentError(
            f"{name}:{line}: {second.quoted()} looks like units or a second line of the header; give "
            f"`header_line: [{top}, {line}]` to leave it out, `header_line: {line}` if it names the columns, "
            f"or `header_line: [{top}, {top}]` if it is data"
        )


def _is_second_header(row: Row, below: list[Row]) -> bool:
    kinds = column_kinds(below)
    over_values = {n: row.cell(n) for n, kind in kinds.items() if kind in ("amount", "date") and row.cell(n)}
    if not over_values or any(kind_of(cell) not in ("word", "blank") for cell in over_values.values()):
        return False
    if all(kind_of(row.cell(n)) == "blank" for n in kinds if n not in over_values):
        return True
    # With a label beside it, it may be data: `<5` is a value, and so is `absent` if that comes again.
    words = [n for n, cell in over_values.items() if kind_of(cell) == "word" and not re.match(r"[<>~≈]? ?\d", cell)]
    return any(all(kind_of(other.cell(n)) != "word" for other in below) for n in words)


def _is_under_title(rows: list[Row], index: int) -> bool:
    """Whether the rows above this one are plainly no part of the table."""
    title, header, body = rows[:index], rows[index], rows[index + 1 :]
    if _is_data(header, body):
        return False
    if stands_apart(header, rows):
        return all(_is_note(row) or len(row.filled()) <= 2 for row in title)
    if title[0].width == len(header.cells) == 2 and index == 1:
        return False  # Both `name,` and `Name:,Comment` are as good a header as a title.
    if all(_is_note(row) and row.width < header.width for row in title):
        return True
    return _heads(header, body) and all(_is_note(row) or len(row.filled()) == 1 or row.width < 3 for row in title)


def _may_be_title(rows: list[Row], index: int) -> bool:
    """Whether the first row could be a title over this one, and not only a header that leaves columns unnamed."""
    first, other, below = rows[0], rows[index], rows[index + 1 :]
    names, width = len(first.filled()), len(other.cells)
    if _is_data(other, below):
        return names == 1 and first.width < width
    # A spreadsheet pads a title to the table's width, so one name over many columns proves nothing.
    is_short = (first.width < width and names < 3) or (names == 1 and (width > 2 or index > 1))
    is_better_named = _has_usual_name(other) and not any(map(_has_usual_name, [first, *below]))
    return is_short or is_better_named or stands_apart(other, rows) or _heads(other, below)


def _has_usual_name(row: Row) -> bool:
    """In a table of words alone, only the words themselves can tell a header from data."""
    return any(_USUAL_NAMES.fullmatch(cell.rstrip(":")) for cell in row.filled())


def _is_note(row: Row) -> bool:
    """Whether this is like `# By hand` or `Exported:,2026-01-02`, and not like `Name:,Age:`."""
    return bool(_COMMENT_OR_LABEL.match(row.cells[0])) and len(row.cells) <= 2 and not row.cells[-1].endswith(":")


def _heads(row: Row, below: list[Row]) -> bool:
    names, values = _names_and_values(row, below)
    return names > values


def _is_data(row: Row, below: list[Row]) -> bool:
    names, values = _names_and_values(row, below)
    return values > 0 and values >= names


def _names_and_values(row: Row, below: list[Row]) -> tuple[int, int]:
    """How many cells plainly name their column, and how many are plainly values. A word over words is neither."""
    kinds = column_kinds(below)
    years = {cell for cell in row.filled() if _YEAR.fullmatch(cell)}
    names = values = 0
    for n, cell in enumerate(row.cells):
        kind, kind_below = kind_of(cell), kinds.get(n, "word")
        if (len(years) > 1 and cell.strip() in years) or (kind != "blank" and kind_below not in (kind, "word")):
            names += 1
        elif kind not in ("blank", "word"):
            values += 1
    return names, values


def _two_headers(name: str, first: Row, second: Row) -> PermanentError:
    return PermanentError(
        f"{name}: line {first.line} may be the header, or a title above a header on line {second.line}; "
        f"say which with `header_line: {first.line}` or `header_line: {second.line}`"
    )
