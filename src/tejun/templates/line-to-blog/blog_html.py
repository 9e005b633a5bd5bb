"""Plain text and pictures as HTML. Whatever a person or a model wrote stays text."""

import html
import re

_BULLET = re.compile(r"\s*(?:[-*] |[・•])\s*")


def layout(text: str) -> str:
    """Empty lines part paragraphs, `# ` starts a heading, and `- ` or `・` an item of a list."""
    return "\n".join(_block(block) for block in re.split(r"\n\s*\n", text) if block.strip())


def figure(source: str, description: str = "") -> str:
    return f'<figure><img src="{escape(source)}" alt="{escape(description)}"></figure>'


def escape(text: str) -> str:
    """Hatena expands its own notation, such as [URL:embed] and ((a footnote)), even inside HTML."""
    return html.escape(text).replace("[", "&#91;").replace("((", "&#40;&#40;")


def _block(note: str) -> str:
    lines = [line.strip() for line in note.strip().splitlines()]
    if heading := re.match(r"#+ +(.*)", lines[0]):
        rest = "\n".join(lines[1:])
        return f"<h2>{escape(heading[1])}</h2>{_block(rest) if rest else ''}"
    start = len(lines)
    while start and _BULLET.match(lines[start - 1]):
        start -= 1
    paragraph = "<br>".join(map(escape, lines[:start]))
    items = "".join(f"<li>{escape(_BULLET.sub('', line, count=1))}</li>" for line in lines[start:])
    return (f"<p>{paragraph}</p>" if paragraph else "") + (f"<ul>{items}</ul>" if items else "")
