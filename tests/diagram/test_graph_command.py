import pytest
from support.git import commit, git
from support.mermaid import read_mermaid

from tejun import WorkflowVisualizer

BEFORE = """
workflow_name: Flow
steps:
  - {id: keep, module: set, inputs: {a: 1, b: 2}}
  - {id: edit, module: set, inputs: {c: 1}}
  - {id: drop, module: fail}
"""
AFTER = """
workflow_name: Flow
steps:
  # Only the layout of this one differs.
  - id: keep
    inputs: {b: 2, a: 1}
    module: set
  - {id: edit, module: set, inputs: {c: true}, retries: 1}
  - {id: new, module: set}
"""


@pytest.fixture
def graph(tejun, folder):
    folder.write("flow.yaml", BEFORE)

    def draw(*arguments):
        finished = tejun("graph", *arguments)
        assert finished.returncode == 0, finished.stderr
        return read_mermaid(finished.stdout)

    return draw


def block(file, name=None):
    diagram = WorkflowVisualizer.generate_mermaid(file)
    return f"<!-- tejun graph: {name or file} -->\n```mermaid\n{diagram}\n```\n<!-- /tejun graph -->\n"


def test_a_run_is_drawn_from_the_workflow_as_it_ran(graph, tejun, folder):
    tejun("run", "flow.yaml")
    folder.write("flow.yaml", AFTER)
    assert graph("flow.yaml").names == ["Flow", "keep", "edit", "new", "end"]
    assert graph("--run", "last").with_class("failed") == ["Flow", "drop"]
    assert graph("flow.yaml", "--run", "last").with_class("succeeded") == ["keep", "edit"]
    assert "not other.yaml" in tejun("graph", "other.yaml", "--run", "last").stderr


def test_diff_marks_added_removed_and_changed(graph, folder):
    git("init")
    commit()
    folder.write("flow.yaml", AFTER)
    chart = graph("flow.yaml", "--diff", "HEAD")
    assert [chart.with_class(style) for style in ("added", "removed", "changed")] == [
        ["new"],
        ["drop"],
        ["edit"],
    ]
    assert chart["edit"].lines[-2:] == ["≠ changed", "inputs, retries"]
    assert chart.links(labelled="added") == [("edit", "new"), ("new", "end")]
    assert chart.links(labelled="removed") == [("edit", "drop"), ("drop", "end")]


def test_diff_reads_sub_workflows_as_they_were(graph, folder):
    folder.write("a/main.yaml", "steps: [{id: x, workflow: ../flow.yaml}, {id: y, workflow: old/gone.yaml}]")
    gone = folder.write("a/old/gone.yaml", "steps: [{id: inside, module: set}]")
    git("init")
    commit()
    gone.unlink()
    gone.parent.rmdir()
    folder.write("a/main.yaml", "steps: [{id: x, workflow: ../flow.yaml}]")
    folder.write("flow.yaml", AFTER)
    assert graph("a/main.yaml", "--diff", "HEAD").with_class("removed") == ["drop", "y", "inside"]


def test_diff_sees_defaults_moves_and_new_files(graph, folder):
    git("init")
    commit()
    folder.write("new.yaml", AFTER)
    assert graph("new.yaml", "--diff", "HEAD").with_class("added") == ["keep", "edit", "new"]
    folder.write("flow.yaml", "defaults: {retries: 1}" + BEFORE)
    assert graph("flow.yaml", "--diff", "HEAD").with_class("changed") == ["Flow", "keep", "edit", "drop"]
    folder.write("flow.yaml", BEFORE.replace("{id: drop, module: fail}", "{id: g, steps: [{id: drop, module: fail}]}"))
    chart = graph("flow.yaml", "--diff", "HEAD")
    assert (chart.with_class("added"), chart.with_class("removed")) == (["g"], [])
    assert "drop" in chart.subgraph("g")[1]


@pytest.mark.parametrize("ref", ["nowhere", "--output=stray"])
def test_diff_names_a_bad_ref(graph, tejun, ref):
    git("init")
    commit()
    finished = tejun("graph", "flow.yaml", f"--diff={ref}")
    assert finished.returncode == 2
    assert f'cannot compare with "{ref}"' in finished.stderr


def test_into_adds_a_diagram_then_keeps_it_current(graph, tejun, folder):
    page = folder.write("docs/page.md", "# Title")
    assert tejun("graph", "flow.yaml", "--into", page, "--check").returncode == 1
    assert page.read_text() == "# Title"
    tejun("graph", "flow.yaml", "--into", page)
    page.write_text(page.read_text() + "Below.\n")
    assert tejun("graph", "--into", page, "--check").returncode == 0

    folder.write("flow.yaml", AFTER)
    stale = tejun("graph", "--into", "docs/page.md", "--check")
    assert stale.returncode == 1
    assert "`tejun graph --into docs/page.md`" in stale.stderr
    tejun("graph", "--into", page)
    assert page.read_text() == f"# Title\n\n{block('flow.yaml', '../flow.yaml')}Below.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_into_keeps_encoding_newlines_examples_and_other_diagrams(graph, tejun, folder, encoding):
    empty = "<!-- tejun graph: ./flow.yaml -->\n<!-- /tejun graph -->\n"
    rest = f"日本語\n````md\n```\n{empty}````\n{empty.replace('flow', 'other')}"
    page = folder.write("README.md", (rest + empty).replace("\n", "\r\n").encode(encoding))
    tejun("graph", "flow.yaml", "--into", "README.md")
    assert page.read_bytes() == (rest + block("flow.yaml", "./flow.yaml")).replace("\n", "\r\n").encode(encoding)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (
            "a\n<!-- tejun graph: flow.yaml -->\nb\n",
            ["--into", "README.md"],
            "README.md:2:1: error: this diagram",
        ),
        ("```\nb\n", ["flow.yaml", "--into", "README.md"], "README.md:1:1: error: this code block"),
        ("a\n", ["--into", "README.md", "--check"], "has no diagram yet"),
        ("a\n", ["flow.yaml", "--into", "flow.yaml"], "takes a Markdown file"),
        ("a\n", ["flow.yaml", "--check"], "--into"),
        ("a\n", ["flow.yaml", "--run", "last", "--into", "README.md"], "not allowed with"),
        ("a\n", [], "name the workflow"),
    ],
)
def test_refusals_change_nothing(graph, tejun, folder, text, arguments, message):
    page = folder.write("README.md", text)
    finished = tejun("graph", *arguments)
    assert finished.returncode == 2
    assert message in finished.stderr
    assert (page.read_text(), (folder / "flow.yaml").read_text()) == (text, BEFORE.lstrip())
