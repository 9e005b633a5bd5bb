"""Workflow files as people save them, and what they are told when a file is wrong."""

import json

import pytest

from tejun import TaskRunner, WorkflowError, load_workflow, parse_data

CLEAN = "steps:\n  - id: greet\n    module: set\n    inputs:\n      text: |\n        こんにちは 🚀\n"


def problems(folder, text, name="flow.yaml"):
    with pytest.raises(WorkflowError) as raised:
        load_workflow(folder.write(name, text).name)
    return raised.value.diagnostics


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[
            (text, text)
            for text in ["no", "on", "Yes", "12:30", "01234", "012", "2026-01-02", "1_000", "1e300", "1.2.3"]
        ],
        ("true", True),
        ("FALSE", False),
        ("~", None),
        ("-7", -7),
        ("0x1F", 31),
        ("1.50", 1.5),
        ("1e3", 1000.0),
        ('"3"', "3"),
        ("!!str 3", "3"),
        ("1234567890123456789", 1234567890123456789),
    ],
)
def test_scalars_follow_yaml_1_2(written, value):
    found = parse_data(f"key: {written}", "yaml")["key"]
    assert (type(found), found) == (type(value), value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("flow.yaml", CLEAN.encode("utf-8-sig")),
        ("flow.yaml", CLEAN.encode("utf-16")),
        ("flow.yaml", CLEAN.encode("utf-16-be")),
        ("flow.yaml", CLEAN.replace("\n", "\r\n").encode()),
        ("FLOW.YML", f"---\n{CLEAN}---\n".encode()),
        ("flow.Json", json.dumps(parse_data(CLEAN, "yaml"), indent="\t").encode("utf-8-sig")),
    ],
)
def test_a_file_as_editors_save_it_runs_the_same(folder, name, content):
    assert TaskRunner(folder.write(name, content)).run()["text"] == "こんにちは 🚀\n"


def test_anchors_merges_and_extension_keys(folder):
    flow = """
        x-common: &common {module: set, inputs: {a: 1}}
        steps:
          - {<<: *common, id: first}
          - {<<: *common, id: second, inputs: {b: 2}}
    """
    assert TaskRunner(folder.write("flow.yaml", flow)).run().variables == {"a": 1, "b": 2}


STEP = "steps:\n  - id: a\n    module: log\n"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        (STEP + "    retrys: 2", "4:5", 'did you mean "retries"?'),
        (STEP + "    with: {}", "4:5", 'did you mean "inputs"?'),
        (STEP + "    module: set", "4:5", "given twice, first on line 3"),
        (STEP + "  - inputs: {}", "4:5", "remove the stray `-`"),
        (STEP + "    retries: many", "4:14", 'must be a whole number, not the text "many"'),
        (STEP + "    retries: -1", "4:14", "must be at least 0"),
        (STEP + "    retries: ${n}", "4:14", "takes a fixed value"),
        (STEP + "    isolation: proces", "4:16", 'did you mean "process"?'),
        (STEP + "    rate_limit: fast", "4:17", "must look like 60/minute"),
        (STEP + "    inputs: {a: ${x}}", "4:18", 'inputs: {a: "${x}"}'),
        (STEP + "    description: Error: none", "4:23", 'description: "Error: none"'),
        (STEP + "\tinputs: {}", "4:1", "a tab"),
        (STEP + "\u3000\u3000inputs: {}", "4:1", "full-width space"),
        (STEP + "    inputs:\n    \u3000message: hi", "5:5", "full-width space"),
        (STEP + '    description: "open', "4:18", "never closed"),
        (STEP + "    description: \x07", "4:18", "U+0007"),
        (STEP + "    description: !secret x", "4:18", "tag !secret is not supported"),
        (STEP + "    description: *nowhere", "4:18", "no anchor"),
        (STEP + "    if: ${x} > 3", "4:9", "write ${x > 3}"),
        (STEP + "    if: secrets.KEY", "4:9", "a secret can be read only"),
        (STEP + "    if: steps.b.status", "4:9", 'no step is named "b"'),
        (STEP + "    if: run.idd", "4:9", 'did you mean "id"?'),
        (STEP + "    config: {enabled: no}", "4:23", 'write false for the boolean, or "no" for the text'),
        (STEP + "    outputs: {x: run}", "4:18", "is reserved"),
        (STEP + "    outputs: {x: my-name}", "4:18", "as in my_name"),
        (STEP + "    on_failure: b", "4:17", 'no step in this list is named "b"'),
        (STEP + "    needs: [a]", "4:5", "`needs` orders the branches"),
        (STEP + "    as: row", "4:5", '"as" needs "foreach"'),
        (STEP + "    foreach: rows", "4:14", "write ${rows}"),
        (STEP + "    steps: []", "4:5", 'both "module" and "steps"'),
        (STEP + "  - {id: a, module: log}", "4:10", "already used on line 2"),
        (STEP + "  - {id: end, module: log}", "4:10", "cannot be the id"),
        (STEP + "  - {id: b, workflow: gone.yaml}", "4:23", "gone.yaml: cannot read"),
        (STEP + "  - {id: b, steps: [], retries: 1}", "4:24", '"retries" goes with "module"'),
        (STEP + "inputs: {n: {type: integer, default: x}}", "4:10", "must be a whole number"),
        (STEP + "---\nsteps: []", "5:1", "a second document"),
        (STEP + "    inputs:\n      message: |\n        fine\n        ${1 +}", "7:9", "not a valid expression"),
        (STEP + "    on_failure: b\n  - {id: b, module: log}\n  - {id: c, module: log}", "2:5", "`on_success: b`"),
        (STEP + "  - {id: b, module: ''}", "4:5", "does nothing"),
        (STEP + "    description:\u00a0hi\n    retries: 1", "4:17", "no-break space"),
        (STEP + "    inputs:\n      message:\u3000Note: hi", "5:7", "full-width space (U+3000) after the colon"),
        (STEP + "    outputs: [stdout]", "4:14", "as in {stdout: text}"),
        (STEP + "name: Flow", "4:1", 'did you mean "workflow_name"?'),
        (STEP + "inputs: {n: {required: false}}", "4:14", "optional if it has a `default`"),
        (f"```yaml\n{STEP}```", "1:1", "remove the ``` lines"),
        (STEP + "   inputs: {a: 1}", "4:4", "indented exactly as its siblings"),
        (STEP + "    description: *.txt", "4:19", 'description: "*.txt"'),
        (STEP + "    retries：1\n    cache: true", "4:5", "full-width colon"),
        ("steps: []", "1:8", "at least one step"),
        ("", "1:1", 'needs "steps"'),
        ("- id: a", "1:1", "must be a map"),
    ],
)
def test_a_slip_is_located_and_explained(folder, text, place, words):
    [problem] = problems(folder, text.encode())
    assert str(problem.at) == f"flow.yaml:{place}"
    assert words in str(problem)


def test_all_problems_come_at_once_with_their_source_lines(folder):
    first, second = problems(folder, STEP + '    inputs: {題名: "${uper(x)}"}\n    on_sucess: end')
    assert str(first) == (
        'flow.yaml:4:19: error: no function is named "uper" [expression]\n'
        '4 |     inputs: {題名: "${uper(x)}"}\n'
        "  |                     ^^^^^^^^^^\n"
        'hint: did you mean "upper"?'
    )
    assert second.at.line == 5


def test_json_has_positions_too(folder):
    [unknown] = problems(folder, '{"steps": [\n\t{"id": "a", "module": "log", "retrys": 1}]}', "flow.json")
    assert str(unknown.at) == "flow.json:2:31"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"steps": [1,]}', "no comma after the last entry"),
        ("{“steps”: []}", "straight double quotes"),
        ("{}\n{}", "JSON Lines"),
        ("```json\n{}\n```", "code fence"),
        ("\n", "it is empty"),
    ],
)
def test_a_slip_in_json_is_explained(folder, text, words):
    [problem] = problems(folder, text, "flow.json")
    assert words in str(problem)


def test_another_encoding_is_named(folder):
    [problem] = problems(folder, (STEP + "    description: 挨拶").encode("shift_jis"))
    assert (problem.at.line, problem.rule) == (4, "encoding")
    assert "Shift_JIS" in problem.hint


@pytest.mark.parametrize(
    ("branches", "words"),
    [
        ("{id: a, needs: [b]}, {id: b, needs: [c]}, {id: c, needs: [a]}", "a -> b -> c -> a"),
        ("{id: a, outputs: {k: x}}, {id: b, outputs: {k: x}}", '"a" and "b" both set "x"'),
        ("{id: a, on_success: b}, {id: b}", "cannot jump"),
        ("{id: fetch}, {id: b, needs: [fecth]}", 'did you mean "fetch"?'),
    ],
)
def test_mistakes_among_branches(folder, branches, words):
    [problem] = problems(folder, f"steps: [{{id: p, parallel: [{branches.replace('{id', '{module: log, id')}]}}]")
    assert words in str(problem)


def test_a_call_is_checked_against_the_sub_workflow(folder):
    folder.write("sub.yaml", "inputs: {name: string}\nsteps: [{id: a, module: log}]\noutputs: {text: hi}")
    found = problems(folder, "steps: [{id: a, workflow: sub.yaml, inputs: {nmae: x}, outputs: {txt: t}}]")
    assert [problem.rule for problem in found] == ["missing-input", "unknown-input", "unknown-output"]


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 9)
)
TOWER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        ("flow.yaml", BOMB, "500,000 values"),
        ("flow.yaml", TOWER, "100 levels"),
        ("flow.yaml", "[" * 100_000, "100 levels"),
        ("flow.json", "[" * 100_000 + "]" * 100_000, "100 levels"),
        ("flow.yaml", "#" * (33 * 2**20), "32 MB"),
    ],
    ids=["aliases", "nested aliases", "yaml nesting", "json nesting", "size"],
)
def test_past_a_limit_the_file_is_refused(folder, name, text, limit):
    [problem] = problems(folder, text.encode(), name)
    assert problem.rule == "limit"
    assert limit in problem.message


def test_bad_inputs_and_unknown_tasks_come_together_before_any_step(folder):
    flow = """
        inputs: {count: integer, tone: {enum: [calm]}, name: string}
        steps:
          - {id: a, module: file.write, inputs: {path: ran, content: x}}
          - {id: b, module: shel}
    """
    with pytest.raises(WorkflowError) as raised:
        TaskRunner(folder.write("flow.yaml", flow)).run({"count": "x", "tone": "wild", "nmae": "n"})
    for words in ["a whole number", 'one of "calm"', '"name" is required', 'mean "name"?', 'mean "shell"?']:
        assert words in str(raised.value)
    assert not (folder / "ran").exists()
