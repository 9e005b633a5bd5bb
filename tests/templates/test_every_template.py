from pathlib import Path

import pytest
from support.mermaid import read_mermaid

import tejun as package
from tejun import load_workflow
from tejun.diagram import draw_workflow

FOLDERS = sorted(
    path for path in Path(package.__file__).with_name("templates").iterdir() if not path.name.startswith("_")
)
each_template = pytest.mark.parametrize("template", FOLDERS, ids=lambda path: path.name)


@each_template
def test_a_new_project_passes_check_and_its_own_tests(template, tejun, folder):
    for command in (
        ["init", "--template", template.name],
        ["check", "--strict", "."],
        ["test", "--explore", "."],
    ):
        finished = tejun(*command)
        assert finished.returncode == 0, finished.stdout + finished.stderr
    assert (folder / "README.md").is_file()
    assert (folder / "workflow.test.yaml").is_file()


@each_template
def test_its_diagram_shows_every_step(template):
    workflow = load_workflow(template / "workflow.yaml")
    assert set(workflow.all_steps) <= set(read_mermaid(draw_workflow(workflow).text).names)
