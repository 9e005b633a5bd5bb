"""The manual's examples run, its links lead somewhere, and its references match the code."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tejun import WorkflowError, WorkflowVisualizer, load_workflow

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page):
    """The language, options and text of each fenced block."""
    return re.findall(r"^```(\w+)(.*)\n((?s:.*?))^```", page.read_text(encoding="utf-8"), re.MULTILINE)


@each(PAGES)
def test_every_whole_workflow_loads(page, folder):
    for language, _, text in blocks(page):
        if language == "yaml" and re.search("^steps:", text, re.MULTILINE):
            try:
                load_workflow(folder.write("example.yaml", text))
            except WorkflowError as error:
                if any(problem.rule != "file" for problem in error.diagnostics):  # It may call a file not shown.
                    raise


@each([ROOT / "README.md", ROOT / "README.ja.md", ROOT / "docs/guides/python.md"])
def test_the_python_examples_run(page, folder):
    examples = [text for language, _, text in blocks(page) if language == "python"]
    assert examples
    for example in examples:
        subprocess.run([sys.executable, folder.write("example.py", example)], check=True)


def test_the_tutorial_can_be_followed(folder, tejun):
    """Titled blocks are saved as files. Each line shown under a command is a part of what it prints."""
    codes = []
    for language, options, text in blocks(ROOT / "docs/start/tutorial.md"):
        if name := re.search('title="(.+?)"', options):
            with open(name[1], "a" if "append" in options else "w", encoding="utf-8") as file:
                file.write(text)
        for command, *shown in (part.splitlines() for part in text.split("$ tejun ")[1:] if language == "console"):
            done = tejun(*shlex.split(command))
            codes.append(done.returncode)
            for line in shown:
                assert line.strip("… ") in done.stdout + done.stderr
    assert codes == [0, 0, 1, 1, 0, 0, 0, 0]


@each([ROOT / "README.md", ROOT / "README.ja.md"])
def test_the_readmes_workflow_is_sound_and_drawn_as_shown(page, folder, tejun):
    (_, _, workflow), (_, _, diagram), *_ = blocks(page)
    assert diagram.strip() == WorkflowVisualizer.generate_mermaid(folder.write("notes.yaml", workflow)).strip()
    assert tejun("check", "--strict", "notes.yaml").returncode == 0


@each(PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_index_leads_to_every_page():
    index = (ROOT / "docs/README.md").read_text(encoding="utf-8")
    pages = [os.path.relpath(page, ROOT / "docs") for page in ROOT.glob("docs/*/*.md")]
    assert [page for page in pages if f"({page})" not in index] == []


def test_the_references_match_the_code():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"
