"""Sorts commits into sections, by their Conventional Commits type or else their first word."""

import re
from typing import NamedTuple, TypedDict

from tejun import task

BREAKING, OTHER = "Breaking changes", "Other changes"
SECTIONS = {
    "Added": ("feat", "add", "adds", "added", "implement", "introduce", "support"),
    "Fixed": ("fix", "fixes", "fixed", "correct", "repair"),
    "Removed": ("remove", "removes", "removed", "delete", "drop"),
    "Documentation": ("docs", "doc", "document"),
}
CONVENTIONAL = re.compile(
    r"(?P<type>feat|fix|docs|build|chore|ci|perf|refactor|revert|style|test)"
    r"(?:\((?P<scope>[^)]*)\))?(?P<breaking>!)?: +(?P<summary>.+)",
    re.IGNORECASE,
)


class Commit(NamedTuple):
    hash: str
    author: str
    subject: str
    body: str


class Notes(TypedDict):
    markdown: str
    commits: int


@task("ComposeNotes")
def compose_notes(title: str, log: str, since: str = "") -> Notes:
    """Turn the output of `git log -z --format=%h%n%aN%n%s%n%b` into `markdown`, and count the `commits`."""
    commits = [Commit(*record.split("\n", 3)) for record in log.split("\0") if record]
    sections: dict[str, list[str]] = {name: [] for name in (BREAKING, *SECTIONS, OTHER)}
    for commit in commits:
        section, summary = classify(commit)
        sections[section].append(f"- {as_text(summary)} ({commit.hash})")
    count = f"{len(commits)} commit{'' if len(commits) == 1 else 's'}"
    authors = ", ".join(sorted({commit.author for commit in commits}))
    overview = count + (f" since {since}" if since else "") + (f", by {authors}" if authors else "")
    parts = [f"# {as_text(title)}", f"{as_text(overview)}."]
    parts += [f"## {name}\n\n" + "\n".join(lines) for name, lines in sections.items() if lines]
    return {"markdown": "\n\n".join(parts) + "\n", "commits": len(commits)}


def classify(commit: Commit) -> tuple[str, str]:
    """A commit's section, and its subject without the type."""
    word, summary = commit.subject.partition(" ")[0].rstrip(":"), commit.subject
    breaking = bool(re.search(r"^BREAKING[ -]CHANGE:", commit.body, re.MULTILINE))
    if match := CONVENTIONAL.fullmatch(commit.subject):
        word, summary = match["type"], ": ".join(filter(None, match.group("scope", "summary")))
        breaking = breaking or bool(match["breaking"])
    section = next((name for name, words in SECTIONS.items() if word.lower() in words), OTHER)
    return BREAKING if breaking else section, summary


def as_text(text: str) -> str:
    """Escape what Markdown would take as markup, leaving `code spans` as their author meant them."""
    return re.sub(
        r"((?<!`)`[^`]+`(?!`))|[\\`*_\[\]<>&~]|^[#+-]|(?<=^\d)[.)]",
        lambda match: match[1] or f"\\{match[0]}",
        text,
    )
