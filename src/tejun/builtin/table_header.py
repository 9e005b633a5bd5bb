"""Which row of a table names its columns, when a title or notes may stand above it."""

import re
from collections import Counter
from typing import NamedTuple

from tejun.tasks.errors import PermanentError

_COMMENT_OR_LABEL = re.compile(r"#[# ]|.*[:\uff1a]\s*\Z")
_FIGURE = re.compile(r"\s*[-+$€£¥]?\d[-\d.,/: %]*")  # a number, a date or a time


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at its end
    width: int  # with them
    after_gap: bool


def header_index(rows: list[Row], name: str, prose: bool) -> int:
    """Which row names the columns. Raises where two could. `prose` tells that a space follows each separator."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1) or Counter([1])
    usual = max((count, width) for width, count in widths.items())[1]
    index = next((n for n, row in enumerate(rows) if len(row.cells) >= usual and not _is_note(row)), 0)
    title, (header, *body) = rows[:index], rows[index:]
    if title and not (body and _is_title(title, header, body, prose)):
        if len(rows[0].cells) > 1 and not (_is_note(rows[0]) or any(_figures(rows[0]))):
            return 0  # a header whose last columns have no name
        raise _two_headers(name, rows[0], header)
    # Either an empty row under the header, or a title as wide as its table.
    stands_apart = len(body) > 1 and body[0].after_gap and not any(row.after_gap for row in body[1:])
    if stands_apart and (_heads(body[0], body[1:]) or (usual == 1 and not any(_figures(body[0])))):
        raise _two_headers(name, header, body[0])
    # The names of groups of columns, from merged cells, leave gaps that the next row fills.
    has_gaps = not all(header.cells[1:])
    if has_gaps and body and _filled(body[0]) == usual and _heads(body[0], body[1:]):
        raise _two_headers(name, header, body[0])
    return index


def _is_title(title: list[Row], header: Row, body: list[Row], prose: bool) -> bool:
    figures = _figures(header)
    if all(figures):
        return False
    only_notes = all(_is_note(row) or _filled(row) == 1 for row in title)
    if _heads(header, body):
        return header.after_gap or len(title) == 1 or only_notes
    if header.after_gap:
        return all(_is_note(row) or _filled(row) <= 2 for row in title)
    if not only_notes or (len(figures) == 2 and any(figures)):
        return False
    # Spreadsheets pad a title. Without that, this may be one column whose cells hold the separator.
    is_padded = title[-1].width == header.width
    return is_padded or (not prose and all(row.width == header.width for row in body))


def _heads(header: Row, body: list[Row]) -> bool:
    """Whether this is a row of words, with a column of figures below one of them."""
    columns = ([row.cells[n] for row in body if n < len(row.cells) and row.cells[n]] for n in range(len(header.cells)))
    return not any(_figures(header)) and any(column and all(map(_FIGURE.fullmatch, column)) for column in columns)


def _is_note(row: Row) -> bool:
    """Whether this is like `# By hand` or `Exported:,2026-01-02`, and not like `Name:,Age:`."""
    return bool(_COMMENT_OR_LABEL.match(row.cells[0])) and len(row.cells) <= 2 and not row.cells[-1].endswith(":")


def _figures(row: Row) -> list[bool]:
    return [bool(_FIGURE.fullmatch(cell)) for cell in row.cells]


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _two_headers(name: str, first: Row, second: Row) -> PermanentError:
    return PermanentError(
        f"{name}: line {first.line} may be the header, or a title above a header on line {second.line}; "
        f"say which with `header_line: {first.line}` or `header_line: {second.line}`"
    )
