"""What a cell looks like. This only ever decides where a table starts and ends: cells themselves stay text."""

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

Kind = Literal["blank", "amount", "date", "address", "word"]
RowFields = tuple[int, Sequence[str], int, bool]

AMOUNT = r"[$€£¥￥]? ?[-+]?[.,]?\d[\d.,'\u2019 \u00a0\u202f]*+(?:[eE][-+]?\d+)?(?:[%$€£¥円]|(?<=\s)(?:[A-Z]{3}|kr|zł))?"
"""A number as people write it, after its sign."""

_KINDS = re.compile(
    r"(?P<blank>[-\u2013\u2014.…?]*|(?i:#?n/?a|nan|null|none|nil|tb[ad]|unknown|missing|absent|pending)"
    r"|不明|なし|未定|欠席)"
    r"|(?P<date>\d{1,4}(?:[-/:年月]\d|\.\d\d?\.\d|[年月]).{0,30})"
    rf"|(?P<amount>[-+\u2212▲△(]?{AMOUNT}\)?)"
    r"|(?P<address>https?://\S+|[^\s@]++@\S+)"
)


class Row(NamedTuple):
    line: int
    cells: Sequence[str]  # without the empty ones at its end
    width: int  # with them
    after_gap: bool

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""

    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    def quoted(self) -> str:
        """Enough of it to be recognised in a message."""
        text = " ".join(", ".join(self.filled()).split())
        return f'"{text}"' if len(text) <= 40 else f'"{text[:40]}…"'


class Body:
    """The rows below a header. A `Row` for each of a million would cost more than reading them does."""

    def __init__(self) -> None:
        self.cells: list[Sequence[str]] = []
        self.lines = array("L")
        self.after_gaps = bytearray()

    def row(self, index: int) -> Row:
        cells = self.cells[index]
        return Row(self.lines[index], cells, len(cells), bool(self.after_gaps[index]))

    def rows(self, start: int, stop: int) -> list[Row]:
        return [self.row(index) for index in range(start, min(stop, len(self.cells)))]

    def column(self, column: int, start: int, stop: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for cells in self.cells[start:stop]]


def kind_of(cell: str) -> Kind:
    """The marks that stand for a missing value, such as `-` and `n/a`, count as blank."""
    match = _KINDS.fullmatch(cell.strip())
    return match.lastgroup if match else "word"  # type: ignore[return-value]


def column_kinds(rows: list[Row]) -> dict[int, Kind]:
    """The kind of most cells of each column that holds anything."""
    counts = Counter((n, kind_of(cell)) for row in rows for n, cell in enumerate(row.cells))
    rarest_first = sorted(counts, key=lambda each: (counts[each], each[1] != "word"))
    return dict(sorted({n: kind for n, kind in rarest_first if kind != "blank"}.items()))


def stands_apart(row: Row, first_rows: list[Row]) -> bool:
    """Whether an empty line is above this row, in a file that does not have one above every row."""
    return row.after_gap and not all(each.after_gap for each in first_rows[1:5])
