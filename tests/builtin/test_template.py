from pathlib import Path

import pytest
from support.one_step import failure_of, outputs_of

from tejun import TaskRunner


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [
        ("{% for n in v %}- {{ n }}\n{% endfor %}.\n", [1, 2], "- 1\n- 2\n.\n"),
        ("{{ v }}", "{{ 7 * 7 }} ${x} <b>", "{{ 7 * 7 }} ${x} <b>"),
        ("${{ v }}", 5, "$5"),
        ("{{ v.a }}|{{ v.b }}|{{ v.c }}", {"a": None, "b": True, "c": ["町"]}, '|true|["町"]'),
        ("{{ v.items }}", {"items": 3}, "3"),
        ("{% for k, n in v.items() %}{{ k }}{{ n }}{% endfor %}", {"a": 1}, "a1"),
        ("{{ v.missing | default('none') }}", {}, "none"),
    ],
)
def test_rendering(template, value, text):
    assert outputs_of("template", template=template, args={"v": value}) == {"text": text}


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.html", "&lt;b&gt;"), ("a.HTML.j2", "&lt;b&gt;"), ("a.svg", "&lt;b&gt;"), ("a.md", "<b>")],
)
def test_markup_files_escape_values(name, text):
    Path(name).write_text("{{ v }}", encoding="utf-16")
    assert outputs_of("template", file=name, args={"v": "<b>"})["text"] == text


def test_files_are_found_beside_the_workflow():
    Path("flows/parts").mkdir(parents=True)
    Path("flows/parts/base.txt").write_text("[{% block body %}{% endblock %}]")
    Path("flows/parts/page.txt").write_text("{% extends 'base.txt' %}{% block body %}hi{% endblock %}")
    Path("flows/flow.yaml").write_text(
        "steps: [{id: a, module: template, inputs: {file: parts/page.txt}, outputs: {text: text}}]"
    )
    assert TaskRunner("flows/flow.yaml").run()["text"] == "[hi]"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\n{{ nmae }}", "line 2 of the template: 'nmae' is undefined"),
        ("a\n\n{% if %}", "line 3 of the template"),
        ("{{ ''.__class__.__name__ }}", "unsafe"),
        ("{% include 'gone.txt' %}", 'no template named "gone.txt"'),
        ("{% for a in range(99999) %}{{ 'x' * 10**6 }}{% endfor %}", "limit of 100,000,000"),
        ("{{ '-' * 10**18 }}", "line 1 of the template: the text is longer than the limit"),
    ],
)
def test_mistakes_are_explained_and_never_retried(template, message):
    failure = failure_of("template", template=template)
    assert failure.type == "PermanentError"
    assert message in failure.message


@pytest.mark.parametrize("mistake", ["{{ nmae }}", "{% if %}"])
def test_a_mistake_in_a_file_names_its_line(mistake):
    Path("page.md").write_text(f"a\n{mistake}")
    assert "page.md:2: " in failure_of("template", file="page.md").message


def test_a_loop_can_stop_early():
    template = "{% for n in [1, 2, 3] %}{% if n == 3 %}{% break %}{% endif %}{{ n }}{% endfor %}"
    assert outputs_of("template", template=template) == {"text": "12"}


def test_without_strict_a_missing_key_is_empty_and_false():
    lenient = {"template": "{% if v.note %}!{% endif %}[{{ gone }}]", "args": {"v": {}}, "strict": False}
    assert outputs_of("template", **lenient) == {"text": "[]"}
