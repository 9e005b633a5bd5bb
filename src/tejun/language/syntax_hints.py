"""Turns a YAML or JSON parser's complaint into the slip that the author most likely made."""

import json
import re

from .diagnostics import Diagnostic, Position, Source

MAX_NESTING = 100
WIDE_SPACES = {"\u3000": "a full-width space (U+3000)", "\u00a0": "a no-break space (U+00A0)"}


def too_deep(at: Position) -> Diagnostic:
    return Diagnostic(at, "limit", f"nesting is deeper than the limit of {MAX_NESTING} levels")


def explain_yaml_slip(error: Exception, source: Source) -> Diagnostic:
    marks = [getattr(error, name, None) for name in ("problem_mark", "context_mark")]
    places = [Position(source, mark.line + 1, mark.column + 1) for mark in marks if mark]
    if not places:
        return _explain_bad_character(error, source)
    if problem := _explain_whole(source):
        return problem
    for at in [*places, places[0]._replace(line=places[0].line - 1)]:  # A parser may notice only on the next line.
        if problem := _explain_spacing(at):
            return problem
    problem_text = str(getattr(error, "problem", error))
    if "nesting depth" in problem_text:  # libyaml, reading ahead, met its own limit before we met ours.
        return too_deep(places[0])
    if "end of stream" in problem_text:
        return Diagnostic(places[-1], "syntax", "this quote is never closed")
    if "expected ':'" in problem_text:
        hint = "write `: ` for the full-width colon" if "：" in places[-1].text else "put a space after the colon"
        return Diagnostic(places[-1], "syntax", "this line is not `key: value`", hint)
    return Diagnostic(places[0], "syntax", f"not valid YAML: {problem_text}", _hint(places[0], problem_text))


def explain_json_slip(error: ValueError, source: Source) -> Diagnostic:
    if not isinstance(error, json.JSONDecodeError):
        return Diagnostic(Position(source), "syntax", f"not valid JSON: {error}")
    if problem := _explain_whole(source):
        return problem
    before, after = source.text[: error.pos].rstrip(), source.text[error.pos : error.pos + 1]
    hint = ""
    if after == "," or (before.endswith(",") and after in "]}"):
        hint = "JSON allows no comma after the last entry"
    elif after in ("/", "#"):
        hint = "JSON has no comments; YAML does"
    elif after in ("'", "“", "”", "‘", "’"):
        hint = 'JSON takes straight double quotes only: "'
    elif error.msg == "Extra data":
        hint = "JSON holds one value; read one a line (JSON Lines) as text, and give each line to from_json()"
    message = f"not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}"
    return Diagnostic(Position(source, error.lineno, error.colno), "syntax", message, hint)


def _explain_whole(source: Source) -> Diagnostic | None:
    if not source.text.strip():
        return Diagnostic(Position(source, 1, 1), "syntax", "not valid JSON: it is empty")
    if source.text.lstrip().startswith("```"):
        at = Position(source, 1, 1).find("```", 100)
        return Diagnostic(at, "syntax", "this is a Markdown code fence", "remove the ``` lines around the content")
    return None


def _explain_bad_character(error: Exception, source: Source) -> Diagnostic:
    for number, line in enumerate(source.lines, 1):
        if found := re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff]", line):
            message = f"YAML does not allow the character U+{ord(found[0]):04X}"
            return Diagnostic(Position(source, number, found.start() + 1), "syntax", message, "remove it")
    return Diagnostic(Position(source), "syntax", f"not valid YAML: {error}")


def _explain_spacing(at: Position) -> Diagnostic | None:
    found = re.match("[ -]*([\t\u3000\u00a0])", at.text) or re.match("[ -]*[\\w-]+:([\u3000\u00a0])", at.text)
    if not found:
        return None
    message = f"{WIDE_SPACES.get(found[1], 'a tab')} stands where YAML needs ordinary spaces"
    return Diagnostic(at._replace(column=found.start(1) + 1), "syntax", message, "replace it with spaces")


def _hint(at: Position, problem: str) -> str:
    line = at.text.strip()
    if len(line) > 1000:  # Too long to be shown again in its right form.
        return ""
    if "escape" in problem or "hexdecimal" in problem:
        return "inside double quotes a backslash starts an escape; single quotes keep it as it is"
    if "expected ',' or" in problem and "${" in line:
        bare = r"([{\[,:]\s*)([^\s\"'{\[,:]*\$\{[^}]*\}[^,}\]]*)"
        return "inside { } or [ ] an expression needs quotes: " + re.sub(
            bare, lambda found: found[1] + _quoted(found[2].strip()), line
        )
    entry = re.fullmatch(r"((?:- )?[\w-]+: +)(.+)", line)
    in_the_value = at.text[: at.column - 1].strip(" -")
    if entry and in_the_value and (": " in entry[2] or entry[2][0] in "\"'@`%[{*&" or entry[2].endswith(":")):
        return f"quote the whole value: {entry[1]}{_quoted(entry[2])}"
    return "check that this line is indented exactly as its siblings are"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'" if '"' in text or "\\" in text else f'"{text}"'
