"""Big workflows stay inside Mermaid's default limits, which `read_mermaid` enforces."""

import re

from support.mermaid import read_mermaid

from tejun import TaskRunner
from tejun.diagram import draw_diff, draw_workflow


def chain(length, **keys):
    return [{"id": f"s{n}", "module": "set"} | keys for n in range(length)]


def chart_of(steps, *, run=False):
    workflow = {"steps": steps}
    return read_mermaid(draw_workflow(workflow, TaskRunner(workflow).run() if run else None).text)


def steps_accounted_for(chart):
    folded = [re.fullmatch(r"([\d,]+) steps", name) for name in chart.names]
    shown = sum(bool(re.fullmatch(r"s\d+", name)) for name in chart.names)
    return shown + sum(int(match[1].replace(",", "")) for match in folded if match)


def test_what_fits_is_not_folded():
    assert len(chart_of(chain(499)).edges) == 500


def test_a_long_chain_stays_one_chain_with_both_ends():
    chart = chart_of(chain(1000))
    assert steps_accounted_for(chart) == 1000
    assert {"s0", "s999"} < set(chart.names)
    assert chart.links() == list(zip(chart.names, chart.names[1:], strict=False))


def test_failed_steps_stay_visible_with_their_neighbours():
    steps = chain(1000)
    steps[300] |= {"module": "fail", "on_failure": "continue"}
    steps[700] |= {"module": "fail"}
    chart = chart_of([{"id": "outer", "steps": steps}], run=True)
    assert chart.with_class("failed")[1:] == ["outer", "s300", "s700"]
    assert {"s299", "s301", "s699", "s701"} < set(chart.names)
    assert steps_accounted_for(chart) == 1000


def test_more_failures_than_fit_are_counted_in_their_folds():
    chart = chart_of(chain(1000, module="fail", on_failure="continue"), run=True)
    folds = [node for node in chart.nodes if node.lines[0].endswith(" steps")]
    assert folds
    assert all(node.lines[-1] == f"✗ {node.lines[0].split()[0]} failed" for node in folds)
    assert steps_accounted_for(chart) == 1000


def test_a_change_stays_visible():
    edited = chain(1000)
    edited[500]["retries"] = 1
    assert read_mermaid(draw_diff({"steps": chain(1000)}, {"steps": edited}).text).with_class("changed") == ["s500"]


def test_long_labels_wide_blocks_and_many_rules_fit():
    assert steps_accounted_for(chart_of(chain(300, description="<🚀>" * 30))) == 300
    assert steps_accounted_for(chart_of([{"id": "wide", "parallel": chain(900)}])) == 900
    rules = [{"when": f"run.id == '{n}'", "goto": "end"} for n in range(600)]
    assert chart_of(chain(1, on_success=rules)).links(labelled="…") == [("s0", "end")]


def test_files_that_multiply_each_other_fit(folder):
    for n in range(20):
        calls = ", ".join(f"{{id: s{call}, workflow: f{n + 1}.yaml}}" for call in range(8))
        folder.write(f"f{n}.yaml", f"steps: [{calls}]")
    folder.write("f20.yaml", "steps: [{id: s0, module: set}]")
    diagram = draw_workflow("f0.yaml")
    assert read_mermaid(diagram.text).edges
    assert {f"s{call}" for call in range(8)} < set(diagram.steps.values())
