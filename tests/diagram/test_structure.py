"""What the real Mermaid parser reads in the diagram of a workflow that has not run."""

import pytest
from hypothesis import example, given, settings, strategies as st
from support.mermaid import read_mermaid

from tejun import WorkflowVisualizer, load_workflow
from tejun.diagram import draw_workflow


def step(id, **keys):
    return {"id": id, "module": "log"} | keys


def chart_of(*steps, **keys):
    return read_mermaid(WorkflowVisualizer.generate_mermaid({"workflow_name": "Flow", "steps": steps} | keys))


def test_steps_show_id_and_module_and_failure_edges_differ():
    chart = chart_of(
        step("fetch", module="http", on_failure="explain"),
        step("decorate", on_success="post", on_failure="post"),
        step("post", on_success="end"),
        step("explain"),
    )
    assert chart.names == ["Flow", "fetch", "decorate", "post", "explain", "end"]
    assert chart["fetch"].lines == ["fetch", "http"]
    assert chart.links("normal") == [
        ("Flow", "fetch"),
        ("fetch", "decorate"),
        ("decorate", "post"),
        ("post", "end"),
        ("explain", "end"),
    ]
    assert chart.links("dotted", labelled="on failure") == [("fetch", "explain"), ("decorate", "post")]


def test_rules_label_their_edges():
    chart = chart_of(step("poll", on_success=[{"when": "run.id < 'b'", "goto": "poll"}, {"goto": "end"}]))
    assert chart.links(labelled="run.id < 'b'") == [("poll", "poll")]
    assert chart.links(labelled="otherwise") == [("poll", "end")]


def test_blocks_and_loops_are_subgraphs():
    branches = [step("a"), step("b"), step("join", needs=["a", "b"])]
    chart = chart_of(
        {"id": "choose", "if": "true", "then": [{"id": "both", "parallel": branches}]},
        step("each", foreach="${range(3)}"),
        {"id": "again", "while": "index < 2", "steps": [step("inner")]},
        **{"finally": [step("tidy")]},
    )
    assert chart.subgraph("choose") == ("if", {"both", "end"})
    assert chart.subgraph("both") == ("parallel", {"a", "b", "join"})
    assert chart.subgraph("each") == ("foreach", set())
    assert chart.subgraph("again") == ("while", {"inner", "end"})
    assert chart.subgraph("finally") == ("always", {"tidy", "end"})
    assert "item in range(3)" in chart["each"].lines
    assert chart.links(labelled="then") == [("choose", "both")]
    assert chart.links(labelled="else") == [("choose", "end")]
    assert {("both", "a"), ("both", "b"), ("a", "join"), ("b", "join")} < set(chart.links())
    assert ("both", "join") not in chart.links()


def test_a_sub_workflow_is_drawn_inside_and_recursion_stops(folder):
    folder.write("main.yaml", "steps: [{id: call, workflow: sub.yaml}]")
    folder.write("sub.yaml", "steps: [{id: work, module: log}, {id: deeper, workflow: sub.yaml}]")
    diagram = draw_workflow("main.yaml")
    chart = read_mermaid(diagram.text)
    assert chart.subgraph("call") == ("workflow", {"work", "deeper", "end"})
    assert chart["deeper"].lines == ["deeper", "sub.yaml", "recursive"]
    assert diagram.steps == {
        chart["call"].id: "call",
        chart["work"].id: "call/work",
        chart["deeper"].id: "call/deeper",
    }


@pytest.mark.parametrize("id", ["end-x", "class", "subgraph", "a--b", "ops", "x", "None", "n1", "日本語", "a b"])
def test_any_id_reads_back(id):
    chart = chart_of(step("first", on_success=id, on_failure=id), step(id))
    assert chart.links() == [("Flow", "first"), ("first", id), ("first", id), (id, "end")]


AWKWARD = [
    *('"', "\\", "`x` y", "f(x)[0]{1}", "a|b;c&d", "List<str>", "<br/>", "#12;", "&amp;", "%%{init: {}}%%"),
    *("direction LR", "direction", "TB", ":::ok", "-->", "style x:#f;", "**b**", "__init__", "1. a", "- a"),
    *("fa:fa-car", "$$x$$", "end", "記事「生成」", "🚀", "ﬂ°°65¶ß"),
]


@settings(max_examples=4)
@given(st.lists(st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=3).map(" ".join), min_size=50, max_size=50))
@example(AWKWARD)
def test_any_text_reads_back_as_it_was_written(texts):
    chart = chart_of(*(step(f"s{n}", description=text) for n, text in enumerate(texts)))
    assert [node.lines[2].replace("\u2060", "") for node in chart.nodes[1:-1]] == texts


def test_line_breaks_and_long_text_stay_on_one_short_line():
    chart = chart_of(step("a", description="one\ndirection\u3000LR\x00two"), step("b", description="x" * 9000))
    assert chart["a"].lines[2] == "one direction LR two"
    assert chart["b"].lines[2] == "x" * 79 + "…"


def test_a_path_a_dict_and_a_loaded_workflow_print_alike(folder, capsys):
    path = folder.write("flow.yaml", "workflow_name: Flow\nsteps: [{id: a, module: log}]")
    for workflow in (path, str(path), load_workflow(path), {"workflow_name": "Flow", "steps": [step("a")]}):
        WorkflowVisualizer.print_to_console(workflow)
    assert capsys.readouterr().out == f"```mermaid\n{WorkflowVisualizer.generate_mermaid(path)}\n```\n" * 4


def test_a_branch_that_may_fail_says_so():
    chart = chart_of({"id": "both", "parallel": [step("vital"), step("spare", on_failure="continue")]})
    assert ["may fail" in chart[name].lines for name in ("vital", "spare")] == [False, True]
