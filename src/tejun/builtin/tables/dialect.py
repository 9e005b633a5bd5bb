"""How the text of a CSV file divides into rows and cells."""

import csv
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from tejun.tasks.errors import PermanentError

from .cells import AMOUNT, Row, RowFields

SEPARATORS = "\t;|,"  # the least likely to be a part of a cell first
SAMPLE_ROWS = 100

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+"')
_RECORD = re.compile(rf'(?:[^\r\n"]++|{_QUOTED.pattern}|")++')
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
# Leading apostrophes count as part of a formula, so that reading undoes exactly what writing did.
# Excel in Japan takes the full-width signs too.
_FORMULA = re.compile(r"'*[\t\r\n]|'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_AMOUNT = re.compile(rf"-|[-+]{AMOUNT}")
_PINNED_TEXT = re.compile(r'="([^"]*)"')
_cell_limit_lock = threading.Lock()


def escaped(text: str) -> str:
    """The cell for a text, such that no spreadsheet runs it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_AMOUNT.fullmatch(text) else text


def unescaped(cell: str) -> str:
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    pinned = cell.startswith("=") and _PINNED_TEXT.fullmatch(cell)
    return pinned[1] if pinned else cell


def declared_separator(text: str) -> tuple[str | None, str]:
    """The separator that a first line such as `sep=;` names, and the text with that line emptied."""
    declared = _SEPARATOR_LINE.match(text)
    return (declared[1], text[declared.end() :]) if declared else (None, text)


def from_line(text: str, line: int) -> str:
    """The text with the lines above this one emptied, as they need not be CSV."""
    ends = [match.end() for match in islice(_LINE.finditer(text), min(line - 1, len(text)))]
    return "\n" * len(ends) + text[ends[-1] :] if ends else text


def find_separator(text: str, header_first: bool) -> str:
    """The separator that splits the most rows into the same number of cells."""
    records = _first_records(text)

    def fit(separator: str) -> tuple[int, int]:
        counts = [record.count(separator) for record in records]
        split = Counter(filter(None, counts))
        if not split or (not counts[0] and (header_first or split.total() < max(2, len(counts) / 3))):
            return 0, 0
        return max(split.values()), split.total()

    best = max(SEPARATORS, key=fit)
    if fit(best)[0]:
        return best
    # Under a header of one column, cells may hold any of them.
    return next((separator for separator in SEPARATORS if header_first and separator not in text), ",")


def rows_in(text: str, separator: str, name: str, is_whole: bool = True) -> Iterator[RowFields]:
    """The rows that hold anything. Take them within `long_cells`."""
    # People type a space after every separator or after none; only then is it not part of the cell.
    first = next((record for record in _first_records(text) if separator in record), "")
    is_spaced = 0 < first.count(separator) == first.count(separator + " ")
    lines = map(re.Match.group, _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=is_whole)
    line, after_gap = 1, False
    try:
        for cells in reader:
            width = len(cells)
            while cells and not cells[-1]:
                cells.pop()
            is_empty = not cells or (cells[-1].isspace() and not any(map(str.strip, cells)))
            if not is_empty:
                yield line, cells, width, after_gap
            line, after_gap = reader.line_num + 1, is_empty
    except csv.Error:
        raise PermanentError(
            f'{name}:{line}: a quoted cell is not closed properly; a " inside one is written as ""'
        ) from None


def first_rows(rows: Iterator[RowFields]) -> list[Row]:
    return [Row(*fields) for fields in islice(rows, SAMPLE_ROWS)]


@contextmanager
def long_cells(text: str) -> Iterator[None]:
    """The csv module's limit on a cell is lower than an article is long, and is one for the whole process."""
    with _cell_limit_lock:
        before = csv.field_size_limit()
        csv.field_size_limit(max(before, len(text)))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _first_records(text: str) -> list[str]:
    """The text of the first rows, without what is in quotes."""
    return [_QUOTED.sub('""', match[0]) for match in islice(_RECORD.finditer(text), SAMPLE_ROWS)]
