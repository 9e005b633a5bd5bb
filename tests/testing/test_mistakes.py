import pytest

from tejun import WorkflowError, run_tests

FLOW = """
    inputs: {count: {type: integer, default: 1}}
    steps:
      - {id: summary, module: llm}
      - {id: sub, workflow: child.yaml}
      - {id: each, foreach: [1], steps: [{id: inner, module: M}]}
"""
OK = "expect: {status: failed}\n"


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (OK + "mocks: {sumary: {}}", 'did you mean "summary"?'),
        (OK + "mocks: {llm: {}}", 'did you mean "summary"?'),
        (OK + "mocks: {deep: {}}", 'did you mean "sub/deep"?'),
        (OK + "mocks: {sub/deeep: {}}", 'did you mean "sub/deep"?'),
        (OK + "mocks: {sub/: {}}", 'no step "sub/"'),
        (OK + "mocks: {summary/x/y: {}}", 'no step "summary/x/y"'),
        (OK + "mocks: {each: {}}", "inside it are: inner"),
        (OK + "mocks: {'inner[0][1]': {}}", "write inner[0]"),
        (OK + "mocks: {summary: {output: {}}}", 'did you mean "outputs"?'),
        (OK + "mocks: {summary: {text: hi}}", "go under `outputs`"),
        (OK + "mocks: {summary: {outputs: {}, error: x}}", "one of `outputs`, `error` and `hangs`"),
        (OK + "mocks: {summary: {outputs: {d: {$tejun: [date, soon]}}}}", "bad typed value"),
        (OK + "mocks: {summary: {outputs: text}}", "must be a map"),
        (OK + "mocks: {summary: []}", "is empty"),
        (OK + "mocks: {summary: }", "is empty"),
        (OK + "mocks: {summary: {}}\nreal: [summary]", "both mocked and listed"),
        (OK + "real: [sumary]", 'did you mean "summary"?'),
        (OK + "real: [each]", "calls no task"),
        (OK + "inputs: {cont: 1}", 'did you mean "count"?'),
        (OK + "inputs: {count: many}", "must be a whole number"),
        (OK + "path: [summary]", "indent it under `expect`"),
        ("name: a\nexpect: {}", "expects nothing"),
        ("name: a\nexpect:", "expects nothing"),
        ("name: a\nexpect: {outputs: {}, exact: true}", "expects nothing"),
        ("name: a\nexpect: {status: sucess}", "succeeded, failed"),
        ("name: a\nexpect: {status: succeeded, error: x}", "has no error"),
        ("name: a\nexpect: {path: [sumary]}", 'did you mean "summary"?'),
        ("name: a\nexpect: {path: [each, inner]}", "inside the loop"),
        ("name: a\nexpect: {calls: {summary: 3}}", "must be a map"),
    ],
)
def test_a_mistake_is_refused_with_its_line(folder, verdict, test, words):
    folder.write("child.yaml", "steps: [{id: deep, module: M}]")
    with pytest.raises(WorkflowError) as refusal:
        verdict(FLOW, test)
    [problem] = refusal.value.diagnostics
    assert words in str(problem)
    assert (problem.at.source.name, problem.at.line) == ("flow.test.yaml", 4)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must be a map"),
        ("workflow: flow.yaml", 'needs "tests"'),
        ("workflow: flow.yaml\ntests: []", "at least one test"),
        ("workflow: flow.yaml\ntests: [a]", "a test must be a map"),
        ("workflow: flow.yaml\ntests: [{name: a}]", ':2:9: error: a test needs "expect"'),
        ("workflow: flw.yaml\ntests: []", 'did you mean "flow.yaml"?'),
        ("workflow: flow.yaml\ntests: [&t {name: a, expect: {path: []}}, {<<: *t}]", 'also named "a"'),
    ],
)
def test_a_bad_file(folder, text, words):
    folder.write("flow.yaml", "steps: [{id: a, module: set}]")
    folder.write("flow.test.yaml", text)
    with pytest.raises(WorkflowError) as refusal:
        run_tests()
    assert words in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(folder, encoding):
    folder.write("flow.yaml", "steps: [{id: a, module: set, inputs: {v: 手順}}]")
    text = "workflow: flow.yaml\r\ntests:\r\n  - expect: {variables: {v: 手順}}\r\n"
    folder.write("Flow.Test.YML", text.encode(encoding))
    assert [test.passed for test in run_tests().tests] == [True]
