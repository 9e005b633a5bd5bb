"""An `encoding` means the same in every task."""

import sys
from pathlib import Path

import pytest
from support.one_step import failure_of, outputs_of


@pytest.mark.parametrize(
    ("label", "text", "codec"),
    [("Shift_JIS", "①髙", "cp932"), ("utf8mb4", "🍵", "utf-8"), ("ISO-8859-1", "€5", "cp1252")],
)
def test_a_web_label(label, text, codec):
    for append in (False, True):
        outputs_of("file.write", path="a.txt", content=f"{text}\n", encoding=label, append=append)
    assert Path("a.txt").read_bytes() == f"{text}\n".encode(codec) * 2
    assert outputs_of("file.read", path="a.txt", encoding=label)["content"].split() == [text, text]
    command = [sys.executable, "-c", "import sys; sys.stdout.buffer.write(open('a.txt', 'rb').read())"]
    assert outputs_of("shell", command=command, encoding=label)["stdout"].split() == [text, text]


def test_ascii_is_written_as_ascii():
    assert "cannot be written in ascii" in failure_of("file.write", path="a.txt", content="é", encoding="ascii").message
