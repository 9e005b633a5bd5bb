"""Which row names a table's columns. A title may stand above it, and units below it."""

import re
from collections import Counter

from tejun.tasks.errors import PermanentError

from .cells import Row, column_kinds, kind_of, stands_apart

_COMMENT_OR_LABEL = re.compile(r"#[# ]|.*[:\uff1a]\s*\Z")
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(
    r"[(\[\uff08].*[)\]\uff09]|\D*[°℃%\uff05‰²³µμ$€£¥]\D*|[a-zA-Z]{1,3}/[a-zA-Z]{1,3}\d?|(?i:units?)|単位.*"
    r"|[kcmn]?[mgl][23]?|[kMG]?(Wh?|Hz|B|J|V)|[hkM]?Pa|mL|[LKsht]|ms|sec|min|hours|days|years|kcal|ppm|pcs|lbs?|oz|ft"
    r"|ha|deg ?[CF]?|percent|USD|EUR|GBP|JPY|CHF|yen|[千百万億]*[円人個件台本枚回歳]"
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
    if len(body) > 1 and stands_apart(rows, index + 1) and not _is_data(body[0], body[1:]):
        raise _two_headers(name, header, body[0])
    return index


def refuse_second_header(header: Row, body: list[Row], name: str) -> None:
    """Raise if the row under the header holds units or further names, where the rows below it hold values."""
    if len(body) < 2:
        return
    second, kinds = body[0], column_kinds(body[1:])
    over_values = [second.cell(n) for n, kind in kinds.items() if kind != "word"]
    labels = [second.cell(n) for n, kind in kinds.items() if kind == "word"]
    words = [cell for cell in over_values if kind_of(cell) == "word"]
    if not any(over_values) or any(kind_of(cell) not in ("word", "blank") for cell in over_values):
        return
    is_unlabelled = all(kind_of(label) == "blank" for label in labels) and bool(labels or words)
    fills_gaps = len(header.filled()) < len(second.filled()) and any(header.cells[:1])
    if is_unlabelled or len(words) > 1 or (words and (fills_gaps or any(map(_UNIT.fullmatch, words + labels)))):
        top, line = header.line, second.line
        raise PermanentError(
            f"{name}:{line}: {second.quoted()} looks like units or a second line of the header; give "
            f"`header_line: [{top}, {line}]` to leave it out, `header_line: {line}` if it names the columns, "
            f"or `header_line: [{top}, {top}]` if it is data"
        )


def _is_under_title(rows: list[Row], index: int) -> bool:
    """Whether the rows above this one are plainly no part of the table."""
    title, header, body = rows[:index], rows[index], rows[index + 1 :]
    if _is_data(header, body):
        return False
    if stands_apart(rows, index):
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
    return is_short or stands_apart(rows, index) or _heads(other, below)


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
