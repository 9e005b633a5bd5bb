"""CSV as spreadsheets save it and open it."""

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any

from tejun.language import to_text
from tejun.tasks.errors import PermanentError

from .table_header import Row, header_index

MAX_CELLS = 10_000_000

_SEPARATORS = "\t;|,"  # the least likely to be a part of a cell first
_SAMPLE_ROWS = 100
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_OTHER_FORMATS = {
    "a web page": re.compile(r"\s*<(!doctype|html)\b", re.IGNORECASE),
    "a Markdown table": re.compile(r"\s*\|.*\n\|[ :]*--[-|: ]*\n"),
}
# Leading apostrophes count as part of a formula, so that reading undoes exactly what writing did.
# Excel in Japan takes the full-width signs too.
_FORMULA = re.compile(r"'*[\t\r\n]|'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_PINNED_TEXT = re.compile(r'="([^"]*)"')
_cell_limit_lock = threading.Lock()


def parse_csv(
    text: str, name: str, log: Callable[[str], None], separator: str | None, header_line: int | None
) -> list[dict[str, str]]:
    """The rows below the header, as maps from column name to text."""
    for kind, start in _OTHER_FORMATS.items():
        if start.match(text):
            raise PermanentError(f"{name} is {kind}, not CSV")
    text = text.removesuffix("\x1a")  # Windows' `copy` ends a file so.
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
    if header_line:  # What is above need not be CSV. It is blanked, so that lines keep their numbers.
        *above, rest = text.split("\n", min(header_line - 1, len(text)))
        text = "\n" * len(above) + rest
    with _cells_up_to(len(text)):
        separator = separator or _find_separator(text, header_first=bool(header_line))
        rows = _rows(text, separator, name)
        sample = list(islice(rows, _SAMPLE_ROWS))
        if header_line and (not sample or sample[0].line != header_line):
            raise PermanentError(f"{name}: `header_line` is {header_line}, but no row starts on that line")
        if not sample:
            return []
        index = 0 if header_line else header_index(sample, name, prose=_is_spaced(text, separator))
        if index:
            log(f"{name}: taking line {sample[index].line} as the header, and what is above it as a title")
        return _records(sample[index], chain(sample[index + 1 :], rows), name)


def format_csv(rows: Any, separator: str) -> str:
    """A list of maps, under a header of all their keys, or a list of lists, as CSV."""
    if not isinstance(rows, list) or not any(all(isinstance(row, kind) for row in rows) for kind in (dict, list)):
        raise PermanentError("CSV needs a list of maps, or a list of lists, as `content`")
    if rows and isinstance(rows[0], dict):
        columns = list(dict.fromkeys(key for row in rows for key in row))
        rows = [columns, *([row.get(key) for key in columns] for row in rows)]
    # With one column, only quotes show a reader that a semicolon in a cell is not the separator.
    one_column = all(len(row) == 1 for row in rows)
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator, quoting=csv.QUOTE_ALL if one_column else csv.QUOTE_MINIMAL)
    writer.writerows([_defused(to_text(value)) for value in row] for row in rows)
    return output.getvalue()


def _defused(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _cell_text(cell: str) -> str:
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    pinned = cell.startswith("=") and _PINNED_TEXT.fullmatch(cell)
    return pinned[1] if pinned else cell


@contextmanager
def _cells_up_to(characters: int) -> Iterator[None]:
    """The csv module's limit on a cell is lower than an article is long, and is one for the whole process."""
    with _cell_limit_lock:
        before = csv.field_size_limit()
        csv.field_size_limit(max(before, characters))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _find_separator(text: str, header_first: bool) -> str:
    """The separator that splits the most rows into the same number of cells."""

    def fit(separator: str) -> tuple[int, int]:
        widths: list[int] = []
        with suppress(csv.Error):
            reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
            widths.extend(len(cells) for cells in islice(filter(any, reader), _SAMPLE_ROWS))
        split = Counter(width for width in widths if width > 1)
        if not split or (widths[0] == 1 and (header_first or split.total() < max(2, len(widths) / 3))):
            return 0, 0
        return max(split.values()), split.total()

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if fits[best][0]:
        return best
    # Under a header of one column, cells may hold any of them.
    return next((separator for separator in _SEPARATORS if header_first and separator not in text), ",")


def _is_spaced(text: str, separator: str) -> bool:
    """People type a space after every separator or after none; only then is it not part of the cell."""
    first_split = next((line for line in _lines(text) if separator in line), "")
    return 0 < first_split.count(separator) == first_split.count(separator + " ")


def _rows(text: str, separator: str, name: str) -> Iterator[Row]:
    """The rows that hold anything."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=_is_spaced(text, separator), strict=True)
    line, after_gap = 1, False
    try:
        for cells in reader:
            width = len(cells)
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield Row(line, cells, width, after_gap)
            line, after_gap = reader.line_num + 1, not cells
    except csv.Error:
        raise PermanentError(
            f'{name}:{line}: a quoted cell is not closed properly; a " inside one is written as ""'
        ) from None


def _records(header: Row, rows: Iterator[Row], name: str) -> list[dict[str, str]]:
    columns = {n: _cell_text(cell.strip()) for n, cell in enumerate(header.cells) if cell.strip()}
    table = []
    for row in rows:
        if len(row.cells) > len(header.cells) and row.width > header.width:
            raise PermanentError(
                f"{name}:{row.line}: this row has {len(row.cells)} cells, but the header on line {header.line} "
                f"names {len(header.cells)}; name every column and quote cells that hold the separator, "
                "or give the right `header_line` or `separator`"
            )
        if len(columns) < header.width:
            columns |= {n: f"column_{n + 1}" for n, cell in enumerate(row.cells) if n not in columns and cell.strip()}
        table.append(row.cells)
        if len(table) * len(columns) > MAX_CELLS:
            raise PermanentError(f"{name} has more than the limit of {MAX_CELLS:,} cells")
    for column, count in Counter(columns.values()).items():
        if count > 1:
            raise PermanentError(f'{name}:{header.line}: {count} columns are named "{column}"; rename them')
    places = sorted(columns.items())
    return [{column: _cell_text(cells[n]) if n < len(cells) else "" for n, column in places} for cells in table]
