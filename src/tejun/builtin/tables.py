"""CSV as spreadsheets save it and open it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from tejun import PermanentError, to_text

MAX_CELLS = 10_000_000

_SEPARATORS = "\t,;|"
_SAMPLE_ROWS = 100
_MAX_CELL_CHARACTERS = 2**31 - 1
_FENCED = re.compile(r"```\w*\n(.*\n)```\s*", re.DOTALL)  # as a model writes a table
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
# Leading apostrophes count as part of a formula, so that reading undoes exactly what writing did.
_FORMULA = re.compile(r"'*[\t\r\n]|'*\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?")
_PINNED_TEXT = re.compile(r'="([^"]*)"')


class _Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at its end
    after_gap: bool


def parse_csv(text: str, name: str, log: Callable[[str], None]) -> list[dict[str, str]]:
    """The rows below the header, as maps from column name to text."""
    # The csv module's limit on a cell is one for the whole process, and lower than an article is long.
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    if fenced := _FENCED.fullmatch(text):
        text = "\n" + fenced[1]  # rows keep their line numbers
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _find_separator(text)
    rows = _rows(text, separator, name)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return []
    start = _header_index(sample)
    header = sample[start]
    if start:
        log(f"{name}: taking line {header.line} as the header, and what is above it as a title")
    columns = _column_names(header, name)
    records = []
    for row in chain(sample[start + 1 :], rows):
        records.append(_record(row, columns, header.line, name))
        if len(records) * len(columns) > MAX_CELLS:
            raise PermanentError(f"{name} has more than the limit of {MAX_CELLS:,} cells")
    return records


def format_csv(rows: Any, separator: str) -> str:
    """A list of maps, under a header of all their keys, or a list of lists, as CSV."""
    if not isinstance(rows, list) or not any(
        all(isinstance(row, kind) for row in rows) for kind in (dict, list)
    ):
        raise PermanentError("CSV needs a list of maps, or a list of lists, as `content`")
    if rows and isinstance(rows[0], dict):
        columns = list(dict.fromkeys(key for row in rows for key in row))
        rows = [columns, *([row.get(key) for key in columns] for row in rows)]
    # With one column, only quotes show a reader that a semicolon in a cell is not the separator.
    one_column = all(len(row) == 1 for row in rows)
    output = io.StringIO()
    writer = csv.writer(
        output, delimiter=separator, quoting=csv.QUOTE_ALL if one_column else csv.QUOTE_MINIMAL
    )
    writer.writerows([_defused(to_text(value)) for value in row] for row in rows)
    return output.getvalue()


def _defused(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _cell_text(cell: str) -> str:
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    pinned = cell.startswith("=") and _PINNED_TEXT.fullmatch(cell)
    return pinned[1] if pinned else cell


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _find_separator(text: str) -> str:
    """The separator that splits the most rows into the same number of cells."""

    def fit(separator: str) -> tuple[int, int]:
        widths: list[int] = []
        with suppress(csv.Error):
            reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
            widths.extend(len(cells) for cells in islice(filter(any, reader), _SAMPLE_ROWS))
        split = Counter(width for width in widths if width > 1)
        if not split or (widths[0] == 1 and split.total() < max(2, len(widths) / 3)):
            return 0, 0
        return max((count, width) for width, count in split.items())

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] else ","


def _rows(text: str, separator: str, name: str) -> Iterator[_Row]:
    """The rows that hold anything."""
    # People type a space after every separator or after none; only then is it not part of the cell.
    first_split = next((line for line in _lines(text) if separator in line), "")
    spaced = 0 < first_split.count(separator) == first_split.count(separator + " ")
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=spaced, strict=True)
    line, after_gap = 1, False
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield _Row(line, cells, after_gap)
            line, after_gap = reader.line_num + 1, not cells
    except csv.Error:
        raise PermanentError(
            f'{name}:{line}: a quoted cell is not closed properly; a " inside one is written as ""'
        ) from None


def _header_index(rows: list[_Row]) -> int:
    """The first row, unless what comes before the first full row can only be a title."""
    usual_width = max((count, width) for width, count in Counter(len(row.cells) for row in rows).items())[1]
    index = next(index for index, row in enumerate(rows) if len(row.cells) >= max(usual_width, 1))
    most_cells = 2 if rows[index].after_gap else 1  # "Exported:", "2026-01-02"
    is_title = all(sum(1 for cell in row.cells if cell.strip()) <= most_cells for row in rows[:index])
    return index if is_title and index < len(rows) - 1 else 0


def _column_names(header: _Row, name: str) -> list[str]:
    columns = [_cell_text(cell.strip()) for cell in header.cells]
    for column, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise PermanentError(f'{name}:{header.line}: {count} columns are named "{column}"; rename them')
    return columns


def _record(row: _Row, columns: list[str], header_line: int, name: str) -> dict[str, str]:
    if len(row.cells) > len(columns):
        raise PermanentError(
            f"{name}:{row.line}: this row has {len(row.cells)} cells, but the header on line {header_line} "
            f"names {len(columns)}; name every column, and quote cells that hold the separator"
        )
    cells = row.cells + [""] * (len(columns) - len(row.cells))
    return {
        column or f"column_{number}": _cell_text(cell)
        for number, (column, cell) in enumerate(zip(columns, cells, strict=True), 1)
        if column or cell
    }
