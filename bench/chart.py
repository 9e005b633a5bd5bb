"""Bars of time as SVG, in a panel for each kind of work."""

from html import escape

from measuring import duration

NAMES, PANEL, LONGEST_BAR, ROW, TOP = 108, 240, 166, 24, 44
CUT_AT = 3
"""A bar stops at this many times the second engine's, or the slowest would leave the rest too short to compare."""

# It has a background of its own, as the page around an image may not follow the system's colour scheme.
STYLE = """
svg { --paper: #ffffff; --ink: #1f2328; --bar: #afb8c1; --ours: #0969da }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --bar: #59636e; --ours: #4493f8 } }
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
rect { fill: var(--bar) }
rect.ours { fill: var(--ours) }
text.ours, .title { font-weight: 600 }
.paper { fill: var(--paper) }
"""


def draw(panels, ours):
    """`panels` maps each title to the seconds of the same engines."""
    names = list(next(iter(panels.values())))
    width, height = NAMES + PANEL * len(panels), TOP + ROW * len(names) + 34
    parts = [f'<rect class="paper" width="{width}" height="{height}" rx="6"/>']
    for row, name in enumerate(names):
        parts.append(_text(14, TOP + ROW * row + 13, name, "ours" if name == ours else ""))
    for column, (title, seconds) in enumerate(panels.items()):
        x, full = NAMES + PANEL * column + 8, min(max(seconds.values()), CUT_AT * seconds[names[1]])
        parts.append(_text(x, 28, title, "title"))
        for row, name in enumerate(names):
            parts += _bar(x, TOP + ROW * row, seconds[name], full, "ours" if name == ours else "")
    parts.append(
        _text(NAMES + 8, height - 14, "Time of the whole process; shorter is better. A broken bar is cut short.")
    )
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    title = f"<title>The time that {escape(ours)} and other engines take</title>"
    return "\n".join([f'<svg {frame} role="img">', title, f"<style>{STYLE}</style>", *parts, "</svg>\n"])


def _bar(x, y, seconds, full, style):
    length = max(round(LONGEST_BAR * min(seconds / full, 1)), 2)
    yield f'<rect class="{style}" x="{x}" y="{y}" width="{length}" height="17" rx="2"/>'
    if seconds > full:
        yield f'<path class="paper" d="M{x + length - 16} {y - 1}h5l-7 19h-5z"/>'
    yield _text(x + length + 6, y + 13, duration(seconds), style)


def _text(x, y, text, style=""):
    return f'<text class="{style}" x="{x}" y="{y}">{escape(text)}</text>'
