"""What a cell looks like. This only ever decides where a table starts and ends: cells themselves stay text."""

import re
from collections import Counter
from typing import Literal, NamedTuple

Kind = Literal["blank", "amount", "date", "address", "word"]

AMOUNT = r"[$€£¥￥]? ?[-+]?[.,]?\d[\d.,'\u2019 \u00a0\u202f]*+(?:[eE][-+]?\d+)?(?:[%$€£¥円]|(?<=\s)(?:[A-Z]{3}|kr|zł))?"
"""A number as people write it, after its sign."""

_KINDS = re.compile(
    r"(?P<blank>[-\u2013\u2014.…?]*|(?i:#?n/?a|nan|null|none|nil|tbd|unknown)|不明|なし)"
    r"|(?P<date>\d{1,4}(?:[-/:年月]\d|\.\d\d?\.\d|[年月]).{0,30})"
    rf"|(?P<amount>[-+\u2212▲△(]?{AMOUNT}\)?)"
    r"|(?P<address>https?://\S+|[^\s@]++@\S+)"
)


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at its end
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


def kind_of(cell: str) -> Kind:
    """The marks that stand for a missing value, such as `-` and `n/a`, count as blank."""
    match = _KINDS.fullmatch(cell.strip())
    return match.lastgroup if match else "word"  # type: ignore[return-value]


def column_kinds(rows: list[Row]) -> dict[int, Kind]:
    """The kind of most cells of each column that holds anything."""
    counts = Counter((n, kind_of(cell)) for row in rows for n, cell in enumerate(row.cells))
    rarest_first = sorted(counts, key=lambda each: (counts[each], each[1] != "word"))
    return dict(sorted({n: kind for n, kind in rarest_first if kind != "blank"}.items()))


def stands_apart(rows: list[Row], index: int) -> bool:
    """Whether an empty line is above this row, in a file that does not have one above every row."""
    return rows[index].after_gap and not all(row.after_gap for row in rows[1:5])
