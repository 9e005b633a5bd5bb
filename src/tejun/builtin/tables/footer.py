"""Rows of totals and notes, which would be counted with the data if nobody asked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise

from tejun.tasks.errors import PermanentError

from .cells import Row, column_kinds, kind_of, stands_apart

_SAMPLE_ROWS = 50
_FOOTER_ROWS = 20

# These patterns are matched against lower case.
_NEVER_A_NAME = r"(?:grand|sub|sous)[- ]?totals?|(?:zwischen|gesamt)summe|[合小総總][計计]|总计|総合計|합계|소계"
_SUMMARY = (
    rf"{_NEVER_A_NAME}|total(?:s|e|es|t)?|totaal|totaux|sum|summe|summa|somme|suma|soma|gesamt|insgesamt|razem|итого"
    r"|всего|overall|average|avg|mean|median|durchschnitt|mittelwert|moyenne|promedio|計|累計|総数|総額|平均"
)
_MENTIONS_SUMMARY = re.compile(rf"\b(?:{_SUMMARY})\b|計$|合計|小計|平均")
_SUMMARY_LABEL = re.compile(rf"\W*(?:(?P<certain>{_NEVER_A_NAME})|{_SUMMARY})(?:値|金額|額)?\W*?(?:[(\uff08].*)?")
_NOTE = re.compile(
    r"[*※†©#]|\(?\d+ (?:rows?|records?)\b|\(?(?:sources?|notes?|quelle|generated|exported|printed|copyright|end of)\b"
    r"|[(\uff08]?(?:注|出典|出所|資料|備考|以上)|[^:\uff1a]{1,30}(?::(?:\s|$)|\uff1a)"
)
# A comma groups thousands or starts the decimals. Both are tried, and only a sum that comes out is believed.
_NOTATIONS = [
    str.maketrans(f"{point}\u2212▲△(", ".----", f"{group}$€£¥￥円%)'\u2019 \u00a0\u202f")
    for point, group in (".,", ",.")
]


def refuse_footer(header: Row, body: list[Row], name: str, left_out: int) -> None:
    """Raise at the first row that is not data. `left_out` rows have been taken off the end already."""
    if len(body) < 2:
        return
    table = _Table(header, body)
    start, what = table.footer()
    inner = min(table.summaries_above(start), default=None)
    if inner is not None:
        row = body[inner]
        way_out = (
            f"`header_line: [{header.line}, {row.line}]` to leave it out"
            if inner == 0
            else f"`footer_lines: {len(body) - inner + left_out}` if no row below it is data either"
        )
        raise PermanentError(
            f"{name}:{row.line}: {row.quoted()} looks like a total or a header among the data; take such rows out "
            f"of the file, or give `footer_lines: 0` to read every row as data, or {way_out}"
        )
    if what:
        raise PermanentError(
            f"{name}:{body[start].line}: {body[start].quoted()} looks like {what}, not data; give "
            f"`footer_lines: {len(body) - start + left_out}` to leave out the rows from there on, "
            "or `footer_lines: 0` to read every row as data"
        )


class _Table:
    def __init__(self, header: Row, body: list[Row]) -> None:
        self.header, self.body = header, body
        self.sample = body[: min(_SAMPLE_ROWS, max(len(body) - _FOOTER_ROWS, (len(body) + 1) // 2))]
        self.kinds = column_kinds(self.sample)
        self.amounts = [n for n, kind in self.kinds.items() if kind == "amount"]
        self.labels = [n for n, kind in self.kinds.items() if kind != "amount"]

    def footer(self) -> tuple[int, str]:
        """Where the rows at the end that are not data start, and what the first of them is."""
        start, what = len(self.body), ""
        for index in range(len(self.body) - 1, max(len(self.body) - _FOOTER_ROWS, 0), -1):
            if self._is_total(index):
                start, what = index, "a row of totals"
            elif self._is_note(index):
                start, what = index, "a note"
            elif len(self.body[index].filled()) > 1 or len(self.header.cells) == 1:
                break  # A lone cell may be a further line of a note.
        return start, what

    def summaries_above(self, end: int) -> Iterator[int]:
        """The subtotals, and the headers of further tables, among the rows before `end`."""
        if not self.amounts:
            return
        rows = self.body[:end]
        yield from (index for index, row in enumerate(rows) if row.cells == self.header.cells)
        for column in {0, *self.labels[:2]}:
            cells = [row.cells[column] if column < len(row.cells) else "" for row in rows]
            labels = {cell for cell in set(cells) if len(cell) < 60 and _MENTIONS_SUMMARY.search(_label(cell))}
            if column == 0 and self.amounts != [0] and cells.count("") < len(cells) / 2:
                labels.add("")  # A subtotal may have no label at all.
            marks = [index for index, cell in enumerate(cells) if cell in labels]
            for (before, index), (_, after) in islice(pairwise(pairwise([-1, *marks, end])), _SAMPLE_ROWS):
                row, label = rows[index], _SUMMARY_LABEL.fullmatch(_label(cells[index]))
                groups = rows[before + 1 : index], rows[index + 1 : after]
                if (label and label["certain"]) or any(self._adds_up(row, group, terms=2) for group in groups):
                    yield index
                    break

    def _is_total(self, index: int) -> bool:
        row, above = self.body[index], self.body[:index]
        words = [_label(cell) for cell in row.filled() if kind_of(cell) == "word" and not cell[0].isdigit()]
        if any(word.startswith(("=sum(", "=subtotal(", "=average(")) for word in words):
            return True
        # A company named Total has its country or its owner beside it, as the other rows do.
        lacks_label = any(not row.cell(n) and all(each.cell(n) for each in self.sample) for n in self.labels)
        has_figure = len(words) < len(row.filled())
        if has_figure and words and (label := _SUMMARY_LABEL.fullmatch(words[0])):
            is_usual = sum(words[0] in map(_label, each.cells) for each in self.sample) > 1
            if label["certain"] or lacks_label or (len(words) == 1 and not is_usual):
                return True
        lacks_label = lacks_label or (not row.cell(0) and all(each.cell(0) for each in self.sample))
        if any(map(_MENTIONS_SUMMARY.search, words)) or (lacks_label and not words):
            return self._adds_up(row, above, terms=1) or self._adds_up(row, above, terms=2, mean=True)
        if lacks_label or stands_apart(self.body, index):
            return self._adds_up(row, above, terms=2)
        # With no other sign, the sum must be too much of a coincidence: 1, 2, 3 is ordinary data.
        return self._adds_up(row, above, terms=3, least=10)

    def _is_note(self, index: int) -> bool:
        row = self.body[index]
        filled = row.filled()
        if len(filled) > 2 or any(kind_of(row.cell(n)) == "amount" for n in self.amounts):
            return False
        is_marked = _NOTE.match(filled[0].lower()) and not any(_NOTE.match(r.filled()[0].lower()) for r in self.sample)
        if len(filled) == len(self.header.filled()) and not self.amounts:
            return bool(is_marked) and stands_apart(self.body, index)
        if is_marked:
            return True
        is_lone_text = len(filled) == 1 < len(self.header.cells) and kind_of(row.cell(0)) == "word"
        is_sentence = len(filled[0].split()) > 2 + max(len(each.cell(0).split()) for each in self.sample)
        return is_lone_text and (
            is_sentence or stands_apart(self.body, index) or self.kinds.get(0) in ("amount", "date")
        )

    def _adds_up(self, row: Row, group: list[Row], terms: int, least: int = 0, mean: bool = False) -> bool:
        """Whether one of the row's amounts is the sum, or the mean, of at least `terms` in the same column."""
        for column in self.amounts:
            for notation in _NOTATIONS:
                for claimed in _figures([row], column, notation):
                    nearest = list(_figures(group[-_SAMPLE_ROWS:], column, notation))
                    is_too_small = not mean and min(nearest, default=0) >= 0 and sum(nearest) > abs(claimed) + 1
                    if abs(claimed) < least or is_too_small:
                        continue
                    figures = list(_figures(group, column, notation))
                    if len(figures) - figures.count(0) >= terms:
                        decimals = len(row.cell(column).translate(notation).partition(".")[2])
                        if abs(sum(figures) / (len(figures) if mean else 1) - claimed) <= 0.51 * 10**-decimals:
                            return True
        return False


def _figures(rows: list[Row], column: int, notation: dict[int, int | None]) -> Iterator[float]:
    for row in rows:
        with suppress(ValueError):
            yield float(row.cell(column).translate(notation))


def _label(cell: str) -> str:
    """In lower case, and without the spaces that spread out a word such as 合 計."""
    return cell.lower().strip() if cell.isascii() else re.sub(r"(?<=[合小総平])\s+", "", cell.lower().strip())
