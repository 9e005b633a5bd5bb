"""Diagrams of how a run went, and of what tests leave out."""

import re

from support.mermaid import read_mermaid

from tejun import TaskRunner, WorkflowVisualizer
from tejun.diagram import draw_coverage

FLOW = """
workflow_name: Flow
steps:
  - {id: start, module: set, inputs: {n: 1}}
  - {id: optional, module: log, if: n > 1, inputs: {message: more}}
  - id: flaky
    module: python
    retries: 2
    retry_delay_seconds: 0
    inputs: {code: "def main(): raise OSError('down')"}
    outputs: {result: answer}
    on_failure: explain
  - {id: post, module: log, inputs: {message: ok}, on_success: end}
  - {id: explain, module: log, inputs: {message: sorry}}
"""


def chart_after_running(path, **options):
    return read_mermaid(WorkflowVisualizer.generate_mermaid(path, TaskRunner(path, **options).run()))


def test_each_status_has_a_colour_and_a_mark(folder):
    chart = chart_after_running(folder.write("flow.yaml", FLOW))
    assert chart.with_class("succeeded") == ["start", "explain"]
    assert chart.with_class("failed") == ["Flow", "flaky"]
    assert chart.with_class("skipped") == ["optional"]
    assert chart.with_class("pending") == ["post"]
    assert re.fullmatch(r"✗ failed · [\d.]+ m?s", chart["flaky"].lines[-2])
    assert chart["flaky"].lines[-1] == "3 attempts"
    assert chart["optional"].lines[-1] == "» skipped"


def test_the_path_taken_stands_out(folder):
    chart = chart_after_running(folder.write("flow.yaml", FLOW))
    assert chart.links("thick") == [
        ("Flow", "start"),
        ("start", "optional"),
        ("optional", "flaky"),
        ("explain", "end"),
    ]
    assert chart.links("dotted", labelled="✗ failed") == [("flaky", "explain")]
    assert [bool(edge.style) for edge in chart.edges] == [True, True, True, False, True, False, True]


def test_loops_blocks_and_sub_workflows_are_marked_inside(folder):
    folder.write("sub.yaml", "steps: [{id: divide, module: set, inputs: {x: '${1 / initial_input.n}'}}]")
    flow = """
        steps:
          - {id: each, workflow: sub.yaml, foreach: [1, 0, 2], max_item_failures: 1, inputs: {n: "${item}"}}
          - {id: again, module: set, while: index < 3}
          - {id: choose, if: "false", then: [{id: never, module: set}]}
          - {id: ask, module: approval, inputs: {message: "Go?"}}
    """
    chart = chart_after_running(folder.write("flow.yaml", flow), store=True)
    assert chart["each"].lines[-1] == "3 of 3 done · 1 failed"
    assert chart["divide"].lines[-2:] == ["✗ failed", "3 of 3 done · 1 failed · 2 attempts"]
    assert chart["again"].lines[-1] == "3 visits · 3 attempts"
    assert chart.links("thick", labelled="else") == [("choose", "end")]
    assert chart.links("normal", labelled="then") == [("choose", "never")]
    assert "◷ waiting" in chart["ask"].lines


def test_a_plain_dict_tells_what_its_variables_can():
    steps = [{"id": name, "module": "http", "outputs": {"text": name}} for name in "abc"]

    def marked(context):
        chart = read_mermaid(WorkflowVisualizer.generate_mermaid({"steps": steps}, context=context))
        return chart.with_class("succeeded"), chart.with_class("failed")

    assert marked({"initial_input": {}}) == ([], [])
    assert marked({"a": 1}) == (["a"], [])
    assert marked({"a": 1, "last_error_message": "down"}) == (["a"], ["b"])


def test_coverage_marks_untested_steps_and_edges(folder):
    folder.write("flow.yaml", FLOW)
    main = folder.write("main.yaml", "steps: [{id: call, workflow: flow.yaml}]")
    edges = {("call/flaky", "failure", "explain"), ("call/explain", "success", None)}
    chart = read_mermaid(draw_coverage(main, {"call/explain"}, edges).text)
    assert chart.with_class("untested") == ["explain"]
    assert chart["explain"].lines[-1] == "? untested"
    assert chart.links(labelled="untested") == [("flaky", "explain"), ("explain", "end")]
