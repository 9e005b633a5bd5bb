"""The target for the reader of tables."""

from tejun import PermanentError
from tejun.builtin.tables.reading import Layout, parse_csv
from tejun.builtin.tables.writing import format_csv

TABLE_SEEDS = [
    text.encode()
    for text in (
        'name,zip,kg\r\n"Sato, K",="01234","1,5"\r\n鈴木,,\'=2\r\n',
        "sep=;\nRain;\n;\ncity;rain\n;mm\nNara;40,5\nKobe;25\nTotal;65,5\n\nSource: us",
        "# By hand\nitem\t2025\t2026\t\na\t1\t2\tx\nb\t3\t4\n小計\t4\t6\nc\t$1,000\t(5)\n",
        'a, a, \n"1\n""2""", 3, 4\n',
    )
]


def table(data):
    """It gives rows of text or a `PermanentError`, and rows that are written out are read back as they were."""
    try:
        rows = parse_csv(data.decode(errors="replace"), "fuzz", Layout(), lambda message: None)
    except PermanentError:
        return False
    assert all(row.keys() == rows[0].keys() and all(type(cell) is str for cell in row.values()) for row in rows)
    header = list(rows[0]) if rows else []
    if header and all(name and name == name.strip() and name.isprintable() for name in header):
        settled = Layout(",", header_line=[1, 1], footer_lines=0)
        again = parse_csv(format_csv(rows, ","), "fuzz", settled, lambda message: None)
        assert again == [row for row in rows if any(map(str.strip, row.values()))]
    return True
