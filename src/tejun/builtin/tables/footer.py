"""Rows of totals and notes, which would be counted with the data if nobody asked."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from math import gcd

from tejun.tasks.errors import PermanentError

from .cells import Body, Row, column_kinds, kind_of, stands_apart

_Summary = Callable[[list[float]], float | None]

_SAMPLE_ROWS = 50
_FOOTER_ROWS = 20

# Words and patterns are matched against lower case.
_AVERAGE_WORDS = "average|avg|mean|median|durchschnitt|mittelwert|moyenne|promedio|平均"
_SUMMARY_WORDS = (
    "total|totals|totale|totales|totalt|totaal|totaux|subtotal|subtotals|sum|summe|summa|somme|suma|soma|gesamt"
    "|gesamtsumme|zwischensumme|insgesamt|razem|celkem|toplam|yhteensä|összesen|ukupno|итого|всего|overall"
    f"|計|累計|合计|小计|总计|総数|総額|합계|소계|{_AVERAGE_WORDS}"
)
_NEVER_A_NAME = r"(?:grand|sub|sous)[- ]?totals?|(?:zwischen|gesamt)summe|総?[合小総總]計|[合小总]计|합계|소계"
_MENTIONS_SUMMARY = re.compile(rf"\b(?:{_SUMMARY_WORDS})\b|(?<![時設会統度重温圧])計$|合計|小計|平均")
_MENTIONS_EVERYTHING = re.compile(r"(?:all|alle|tous|todos|combined|everyone)\b|全|[\u03c3∑]")
_SUMMARY_LABEL = re.compile(
    rf"\W*+(?:(?P<certain>{_NEVER_A_NAME})|{_SUMMARY_WORDS})(?:値|金額|額)?(?:\W*+|\s*+[(\uff08].*)"
)
_EXTREMES = ("min", "max", "minimum", "maximum", "最小", "最大", "最小値", "最大値")
_CERTAIN_NOTE = re.compile(r"※|(?:sources?|notes?|quelle|注|出典|出所|資料)\s*[:\uff1a]\s*\S")
_NOTE = re.compile(
    r"[*※†©#]|\(?\d+ (?:rows?|records?)\b|\(?(?:sources?|notes?|quelle|generated|exported|printed|copyright|end of)\b"
    r"|[(\uff08]?(?:注|出典|出所|資料|備考|以上)|(?!re:|fwd?:)[^:\uff1a]{1,30}(?::(?:\s|$)|\uff1a)"
)
# A comma groups thousands or starts the decimals. Both are tried, and only a sum that comes out is believed.
_NOTATIONS = [
    str.maketrans(f"{point}\u2212▲△(", ".----", f"{group}$€£¥￥円%)'\u2019 \u00a0\u202f")
    for point, group in (".,", ",.")
]


def refuse_footer(header: Row, body: Body, name: str, left_out: int) -> None:
    """Raise at the first row that is not data. `left_out` rows have been taken off the end already."""
    if len(body.cells) < 2:
        return
    table, end = _Table(header, body), len(body.cells) + left_out
    start, what = table.footer()
    inner = min(table.summaries_above(start), default=None)
    if inner is not None:
        row = body.row(inner)
        way_out = (
            f"`header_line: [{header.line}, {row.line}]` to leave it out"
            if inner == 0 and header.line
            else f"`footer_lines: {end - inner}` if no row below it is data either"
        )
        raise PermanentError(
            f"{name}:{row.line}: {row.quoted()} looks like a total or a header among the data; take such rows out "
            f"of the file, or give `footer_lines: 0` to read every row as data, or {way_out}"
        )
    if what:
        row = body.row(start)
        raise PermanentError(
            f"{name}:{row.line}: {row.quoted()} looks like {what}, not data; give `footer_lines: {end - start}` "
            "to leave out the rows from there on, or `footer_lines: 0` to read every row as data"
        )


class _Table:
    def __init__(self, header: Row, body: Body) -> None:
        self.header, self.body, self.length = header, body, len(body.cells)
        # The first rows show what data looks like, so they must stop short of any footer.
        self.sample = body.rows(0, min(_SAMPLE_ROWS, max(self.length - _FOOTER_ROWS, (self.length + 1) // 2)))
        self.kinds = column_kinds(self.sample)
        self.amounts = [n for n, kind in self.kinds.items() if kind == "amount"]
        self.labels = [n for n, kind in self.kinds.items() if kind != "amount"]

    def footer(self) -> tuple[int, str]:
        """Where the rows at the end that are not data start, and what the first of them is."""
        start, what = self.length, ""
        for index in range(self.length - 1, max(self.length - _FOOTER_ROWS, 0), -1):
            row = self.body.row(index)
            if self._is_total(row, range(index)):
                start, what = index, "a row of totals"
            elif self._is_note(row):
                start, what = index, "a note"
            elif len(row.filled()) > 1 or len(self.header.cells) == 1:
                break  # A lone cell may be a further line of a note.
        return start, what

    def summaries_above(self, end: int) -> Iterator[int]:
        """The subtotals, and the headers of further tables, among the rows before `end`."""
        if not self.amounts:
            return
        if (names := tuple(self.header.cells)) in self.body.cells:
            yield self.body.cells.index(names)
        for column in {0, *self.labels[:2]}:
            cells = self.body.column(column, 0, end)
            labels = _summary_labels(cells)
            if column == 0 and self.amounts != [0] and 0 < cells.count("") < len(cells) / 2:
                labels.add("")  # A subtotal may have no label at all.
            marks = [index for index, cell in enumerate(cells) if cell in labels] if labels else []
            for (before, index), (_, after) in islice(pairwise(pairwise([-1, *marks, end])), _SAMPLE_ROWS):
                row, label = self.body.row(index), _SUMMARY_LABEL.fullmatch(_label(cells[index]))
                groups = range(before + 1, index), range(index + 1, after)
                if (label and label["certain"]) or any(self._comes_from(row, g, _sum_of_several) for g in groups):
                    yield index

    def _is_total(self, row: Row, above: range) -> bool:
        words = [_label(cell) for cell in row.filled() if kind_of(cell) == "word" and not cell[0].isdigit()]
        if any(word.startswith(("=sum(", "=subtotal(", "=average(")) for word in words):
            return True
        # A company named Total has its country or its owner beside it, as the other rows do.
        lacks_label = any(not row.cell(n) and all(each.cell(n) for each in self.sample) for n in (0, *self.labels))
        has_figure = len(words) < len(row.filled())
        if has_figure and words and (label := _SUMMARY_LABEL.fullmatch(words[0])):
            is_usual = sum(words[0] in map(_label, each.cells) for each in self.sample) > 1
            if label["certain"] or lacks_label or (len(words) == 1 and not is_usual):
                return True
        # The less that the label says, the more the figures must.
        if words and words[0].strip(":.") in _EXTREMES:
            return self._comes_from(row, above, min) or self._comes_from(row, above, max)
        is_unlabelled = lacks_label and not words
        may_be_mean = is_unlabelled or any(re.search(_AVERAGE_WORDS, word) for word in words)
        if may_be_mean and self._comes_from(row, above, _mean):
            return True
        if is_unlabelled or any(map(_MENTIONS_SUMMARY.search, words)):
            return self._comes_from(row, above, sum)
        if lacks_label or stands_apart(row, self.body.rows(0, 5)) or any(map(_MENTIONS_EVERYTHING.match, words)):
            return self._comes_from(row, above, _sum_of_several)
        return kind_of(row.cell(0)) != "date" and self._adds_up_beyond_chance(row, above)

    def _adds_up_beyond_chance(self, row: Row, above: range) -> bool:
        """A row that looks like any other is a total only if all of its figures are, and they are no coincidence."""
        columns = [n for n in self.amounts if kind_of(row.cell(n)) == "amount"]
        summary = _sum_of_several if len(columns) > 1 and len(above) > 2 else _unlikely_sum
        return bool(columns) and all(self._is_summary(row, n, above, summary) for n in columns)

    def _is_note(self, row: Row) -> bool:
        filled, is_apart = row.filled(), stands_apart(row, self.body.rows(0, 5))
        if _CERTAIN_NOTE.match(row.cell(0).lower()) and self.amounts:
            return True  # It may hold the separator, as in `Source: the weather office, 2026`.
        if len(filled) > 2 or any(kind_of(row.cell(n)) == "amount" for n in self.amounts):
            return False
        is_marked = _is_marked_as_note(row) and not any(map(_is_marked_as_note, self.sample))
        if len(filled) == len(self.header.filled()) and not self.amounts:
            return is_marked and is_apart
        is_lone_text = len(filled) == 1 < len(self.header.cells) and kind_of(row.cell(0)) == "word"
        is_sentence = len(filled[0].split()) > 2 + max(len(each.cell(0).split()) for each in self.sample)
        return is_marked or (is_lone_text and (is_sentence or is_apart or self.kinds.get(0) in ("amount", "date")))

    def _comes_from(self, row: Row, group: range, summary: _Summary) -> bool:
        return any(self._is_summary(row, column, group, summary) for column in self.amounts)

    def _is_summary(self, row: Row, column: int, group: range, summary: _Summary) -> bool:
        """Whether the row's amount in a column is this summary of that column in a group of rows."""
        for notation in _NOTATIONS:
            written = row.cell(column).translate(notation)
            claimed = sum(_figures([written], {}))
            nearest = _figures(self.body.column(column, max(group.start, group.stop - 20), group.stop), notation)
            # The nearest rows rule out most sums, which spares a large table a pass over every cell.
            is_too_small = min(nearest, default=0) >= 0 and sum(nearest) > abs(claimed) + 1
            if not claimed or (summary in _SUMS and is_too_small):
                continue
            figures = _figures(self.body.column(column, group.start, group.stop), notation)
            if column == 0 and [*figures, claimed] == [1, 2, 3]:
                continue  # These are the rows' numbers.
            rounding = 0.51 * 10 ** -len(written.partition(".")[2])
            if figures and (result := summary(figures)) is not None and abs(result - claimed) <= rounding:
                return True
        return False


def _mean(figures: list[float]) -> float | None:
    return sum(figures) / len(figures) if len(set(figures)) > 1 else None


def _sum_of_several(figures: list[float]) -> float | None:
    return sum(figures) if len(figures) - figures.count(0) > 1 else None


def _unlikely_sum(figures: list[float]) -> float | None:
    """The sum, unless ordinary data would often hit on it, as 120, 130, 250 and 100, 200, 300, 600 do."""
    terms = list(filter(None, figures))
    step = gcd(*(round(term * 100) for term in terms if abs(term) < 1e15)) / 100
    return sum(terms) if len(terms) > 2 and abs(sum(terms)) >= 12 * step else None


_SUMS = (sum, _sum_of_several, _unlikely_sum)


def _summary_labels(cells: list[str]) -> set[str]:
    everything = "\n".join(cells).lower()
    if not any(word in everything for word in _SUMMARY_WORDS.split("|")):
        return set()
    return {cell for cell in set(cells) if len(cell) < 60 and _MENTIONS_SUMMARY.search(_label(cell))}


def _is_marked_as_note(row: Row) -> bool:
    return bool(_NOTE.match(row.filled()[0].lower()))


def _figures(cells: list[str], notation: dict[int, int | None]) -> list[float]:
    figures = []
    for cell in filter(None, cells):
        try:
            figures.append(float(cell.translate(notation)))
        except ValueError:
            continue
    return figures


def _label(cell: str) -> str:
    """In lower case, and without the spaces that spread out a word such as 合 計."""
    return cell.lower().strip() if cell.isascii() else re.sub(r"(?<=[合小総平])\s+", "", cell.lower().strip())
