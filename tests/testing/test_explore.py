import pytest

from tejun import run_tests

NEWSLETTER = """
    steps:
      - id: load
        module: Subscribers
        outputs: {owner: owner, topics: topics}
        on_failure: complain
      - id: draft
        module: Writer
        retries: 2
        inputs: {topics: "${topics}"}
        outputs: {text: draft}
        on_failure: complain
      - id: polish
        module: Editor
        inputs: {text: "${draft}"}
        outputs: {text: polished}
        on_success: send
        on_failure: send
      - id: send
        module: Mailer
        inputs: {body: "${polished}"}
        on_success: end
      - id: complain
        module: Mailer
        inputs: {to: "${owner.address}", body: "${last_error_message}"}
"""
HAPPY = """
    mocks:
      load: {outputs: {owner: {address: a@example.com}, topics: [tea]}}
      draft: {outputs: {text: rough}}
      polish: {outputs: {text: smooth}}
      send: {outputs: {}}
    expect: {path: [load, draft, polish, send]}
"""
FIRST_SUCCEEDS = "mocks: {first: {outputs: {}}}\nexpect: {path: [first]}"


def test_both_kinds_of_unset_read_are_found_from_the_happy_path(passes, verdict):
    passes(NEWSLETTER, HAPPY)
    found = verdict(NEWSLETTER, HAPPY, explore=True)
    assert found.explored == 4
    assert [(problem.at.source.name, problem.at.line) for problem in found.problems] == [
        ("flow.yaml", 24),
        ("flow.yaml", 20),
    ]
    assert found.problems[0].message.startswith('if "load" fails, "complain" reads ${owner.address}')


def test_the_mended_workflow_is_quiet(passes):
    mended = NEWSLETTER.replace("${polished}", "${default(polished, draft)}")
    mended = mended.replace("${owner.address}", "${default(owner.address, env.ADMIN)}")
    assert not passes(mended, HAPPY, explore=True).warnings


HANDLED = """
    steps:
      - {{id: first, module: M, outputs: {{}}, on_success: end, on_failure: look_up}}
      - {{id: look_up, module: M, outputs: {{found: found}}}}
      - {{id: use, {use}}}
      - {{id: last, module: log, inputs: {{message: "${{{last}}}"}}}}
      - {{id: never, module: M, if: false, outputs: {{v: never_set}}}}
"""


@pytest.mark.parametrize(
    "use",
    [
        'module: M, inputs: {a: "${found.user.name} ${upper(found[0])} ${found.count + 1} ${to_json(found)}"}',
        "module: M, if: found.count > 3 or len(found) > 0",
        'module: M, foreach: "${found}", inputs: {a: "${item.id}"}',
        "module: M, inputs: {a: \"${join([x.id for x in steps.look_up.outputs.more], ',')}\"}",
        'module: M, inputs: {a: "${env.ONLY_FOR_HANDLERS}${secrets.ONLY_FOR_HANDLERS}"}',
    ],
)
def test_newly_reached_steps_raise_no_false_alarm_and_hide_no_bug(passes, verdict, use):
    assert not passes(HANDLED.format(use=use, last="found"), FIRST_SUCCEEDS, explore=True).warnings
    [problem] = verdict(HANDLED.format(use=use, last="never_set"), FIRST_SUCCEEDS, explore=True).problems
    assert problem.at.line == 5


def test_a_guess_that_does_not_fit_is_a_warning_until_a_test_has_a_mock(folder, passes):
    workflow = HANDLED.format(use='module: M, foreach: "${found.rows}"', last="found")
    [warning] = passes(workflow, FIRST_SUCCEEDS, explore=True).warnings
    assert "not explored" in warning.message
    with open(folder / "flow.test.yaml", "a") as file:
        file.write("  - {mocks: {first: {}, look_up: {outputs: {found: {rows: [1]}}}}, expect: {path: [first]}}")
    assert [(test.passed, test.warnings) for test in run_tests(explore=True).tests] == [(True, [])] * 2


@pytest.mark.parametrize(
    "rest",
    [
        '\noutputs: {v: "${v}"}',
        '\nfinally: [{id: b, module: log, inputs: {message: "${v}"}}]',
        '\n  - {id: b, module: log, inputs: {message: "${v}"}, on_failure: continue}',
        '\n  - {id: b, module: log, inputs: {message: "${v}"}, foreach: [1], max_item_failures: 1}',
        '\n  - {id: b, module: set, on_success: [{when: "v > 0", goto: end}]}',
        '\n  - {id: b, module: set, inputs: {a: "${secrets.KEY + str(v)}"}}',
    ],
)
def test_an_unset_read_is_found_wherever_it_is(verdict, rest):
    workflow = "steps:\n  - {id: a, module: M, outputs: {v: v}, on_failure: continue}" + rest
    found = verdict(workflow, "mocks: {a: {outputs: {v: 1}}}\nexpect: {status: succeeded}", explore=True)
    assert [(problem.rule, problem.at.line) for problem in found.problems] == [("explore", 3)]


def test_real_steps_are_not_run_again(folder, passes):
    folder.write("mine.py", "from tejun import task\n@task\ndef mark():\n  with open('marks', 'a') as f: f.write('x')")
    passes(
        "tasks: [mine.py]\nsteps: [{id: a, module: mark}, {id: b, module: M}]\nfinally: [{id: c, module: mark}]",
        "real: [a, c]\nmocks: {b: {}}\nexpect: {path: [a, b, c]}",
        explore=True,
    )
    assert (folder / "marks").read_text() == "xx"


def test_a_borrowed_mock_that_lacks_a_key_raises_no_false_alarm(folder, passes):
    passes(HANDLED.format(use="module: M", last="found"), FIRST_SUCCEEDS)
    with open(folder / "flow.test.yaml", "a") as file:
        file.write("  - {mocks: {first: {error: x}, look_up: {outputs: {}}}, expect: {error: x}}")
    first = run_tests(explore=True).tests[0]
    assert (first.problems, first.warnings) == ([], [])
