"""What only a real browser shows: Mermaid alters some labels, and picks the layout, as it renders."""

import shutil

import pytest
from support.mermaid import NODE_FOLDER

from tejun.diagram import draw_workflow

SCRIPT = NODE_FOLDER / "node_modules" / "mermaid" / "dist" / "mermaid.min.js"
RENDER = """async (text) => {
  document.body.innerHTML = (await mermaid.render("chart", text)).svg;
  return [...document.querySelectorAll("g.node")]
    .sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top)
    .map((node) => node.querySelector(".nodeLabel").innerText.replaceAll("\\u2060", "").split("\\n"));
}"""


@pytest.fixture(scope="module")
def labels_from_the_top():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (shutil.which("chromium") and SCRIPT.exists()):
        pytest.skip("needs chromium, and `npm install` in tests/node")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_script_tag(path=SCRIPT)
        yield lambda steps: page.evaluate(RENDER, draw_workflow({"steps": steps}).text)[1:]


def test_labels_are_shown_as_written(labels_from_the_top):
    texts = ["$$x$$", "fa:fa-car", "__init__ *a* `b`", "1. one", "<img src=x> &lt;", "www.example.com", '記事 "a"']
    steps = [{"id": f"s{n}", "module": "set", "description": text} for n, text in enumerate(texts)]
    assert labels_from_the_top(steps)[:-1] == [[step["id"], "set", step["description"]] for step in steps]


def test_a_jump_back_past_a_block_keeps_the_first_step_on_top(labels_from_the_top):
    steps = [
        {"id": "draft", "module": "set"},
        {"id": "each", "module": "set", "foreach": [1]},
        {"id": "review", "module": "set", "on_success": [{"when": "false", "goto": "draft"}]},
    ]
    assert [label[0] for label in labels_from_the_top(steps)] == ["draft", "each", "review", "end"]
