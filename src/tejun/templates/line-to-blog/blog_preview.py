"""What preview mode has in place of a model and a blog: a layout, a title card and a page."""

import datetime
import re
from html import escape
from pathlib import Path
from string import Template
from zlib import crc32

import blog_html

from tejun.sdk import display_width

TITLE_COLUMNS = 72
CARD_COLUMNS = 26
CARD_LINES = 4

NOTICE = '<p class="notice" lang="en">No model wrote this text: it is the notes as they were typed.</p>'

_NOT_IN_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")
# A line may break after a word or a Japanese character, but not before closing punctuation.
_UNBREAKABLE = re.compile(r"(?:[^\s\u2e80-\U0010ffff]{1,24}|\S)[、。，．！？」』）ー]{0,2}\s*")


def compose(notes: list[str]) -> tuple[str, str]:
    """A title and an HTML body. The first line is the title, and is repeated only if it had to be cut."""
    first_line, _, rest = notes[0].partition("\n")
    first_line = " ".join(first_line.lstrip("#").split())
    title = _wrap(first_line, TITLE_COLUMNS, 1)[0] or "Notes"
    body = [rest, *notes[1:]] if title == first_line else notes
    return title, "\n".join([*map(blog_html.layout, body), NOTICE])


def _wrap(text: str, columns: int, most_lines: int) -> list[str]:
    lines = [""]
    for piece in _UNBREAKABLE.findall(_NOT_IN_XML.sub(" ", text)):
        if display_width(lines[-1] + piece.rstrip()) <= columns:
            lines[-1] += piece
        elif len(lines) < most_lines:
            lines.append(piece)
        else:
            lines[-1] = lines[-1].rstrip() + "…"
            break
    return [line.strip() for line in lines]


def title_card(title: str) -> str:
    """An SVG picture of the title, in colours that the title picks."""
    hue = 165 + crc32(title.encode()) % 150  # From teal to plum: dark yellows and greens look muddy.
    lines = _wrap(title, CARD_COLUMNS, CARD_LINES)
    top = 340 - 46 * (len(lines) - 1)
    text = "".join(f'<text x="96" y="{top + 92 * n}">{escape(line)}</text>' for n, line in enumerate(lines))
    return f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1200 630" xml:lang="{_language(title)}">
  <linearGradient id="sky" x2="1" y2="1">
    <stop stop-color="hsl({hue} 55% 22%)"/><stop offset="1" stop-color="hsl({hue + 45} 55% 38%)"/>
  </linearGradient>
  <rect width="1200" height="630" fill="url(#sky)"/>
  <g fill="#fff" opacity=".08"><circle cx="1080" cy="90" r="260"/><circle cx="930" cy="640" r="200"/></g>
  <rect x="96" y="{top - 112}" width="96" height="8" rx="4" fill="hsl({hue + 45} 90% 78%)"/>
  <g fill="#fff" font-family="system-ui, sans-serif" font-size="66" font-weight="700">{text}</g>
</svg>"""


def page(title: str, content: str) -> str:
    layout = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return layout.substitute(
        title=escape(title), content=content, language=_language(title + content), date=datetime.date.today()
    )


def file_name(title: str, content: str) -> str:
    """The same for the same post, so a retry leaves no second page, and another post replaces none."""
    words = re.findall(r"[a-z0-9]+", title.lower())[:8] or ["post"]
    return f"{'-'.join(words)}-{crc32((title + content).encode()):08x}.html"


def _language(text: str) -> str:
    return "ja" if re.search(r"[ぁ-ヿ]", text) else "en"
