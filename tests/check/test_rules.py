"""The rules other than `maybe-unset`: what each reports, and the look-alikes that it leaves alone."""

from typing import Literal, TypedDict

import pytest

from tejun import check_workflow

# Joined here so that no scanner takes this file for a leak.
KEY = "sk-" + "ant-" + "api03-q7Zr2Lm9Xc4Vb8Nw1Kd5Hs3Jf6Tg0Yp"

CASES = {
    "names": """
        inputs: {topic: string}
        steps:
          - {id: a, module: work, outputs: {text: summary}}
          - id: b
            module: work
            inputs:
              right: ${summary} ${initial_input.topic} ${env.HOME} ${run.id} ${len(initial_input)}
              typo: ${sumary}  # <- unknown-name
              input: ${topic}  # <- unknown-name
              undeclared: ${initial_input.topics}  # <- unknown-name
          - {id: c, foreach: [1], if: item, module: work}  # <- unknown-name
          - {id: d, if: 'steps.a.status in ["succeeded", "ok"]', module: work}  # <- unknown-status
    """,
    "order": """
        steps:
          - {id: a, module: work, on_failure: handler, on_success: [{when: initial_input.x, goto: a}, {goto: b}]}
          - {id: b, module: fail}
          - {id: c, module: work}  # <- unreachable
          - {id: d, module: work}
          - {id: handler, module: work}
    """,
    "a loop with no way out": """
        steps:
          - {id: a, module: work}
          - {id: b, module: work, on_success: a}  # <- endless-loop
    """,
    "scalars": """
        inputs:
          typed: {type: boolean, default: no}
          loose: {default: no}  # <- unquoted-boolean
        variables:
          country: no  # <- unquoted-boolean
          quoted: "no"
          others: [12:30, 01234, 2026-01-02, 1.10, true]
        steps:
          - {id: a, module: shell, inputs: {command: [ls], check: no}}
          - {id: b, module: file.read, inputs: {path: 1.5}}
          - {id: c, module: file.read, inputs: {path: 1.10}}
          - {id: d, module: work, inputs: {deep: {list: [Off]}}}  # <- unquoted-boolean
    """,
    "comments": """
        variables:
          tag: news #the usual tag
          a: hi #${tag}  # <- cut-at-comment
          b: "hi #${tag}"
          c: hi # ${tag} was here
          d: #${tag}  # <- cut-at-comment
          e: fixes issue #12  # <- cut-at-comment
          f: |
            text #${tag}
        steps: [{id: a, module: work}]
    """,
    "code": """
        variables: {name: Ada, file: x}
        steps:
          - id: a
            module: shell
            inputs:
              env: {name: "${name}"}
              script: |
                for file in *; do echo "${file} ${name} ${HOME} ${other:-x}"; done
                echo ${initial_input.user}  # <- literal-code
          - {id: b, module: shell, inputs: {script: "echo ${name}"}}  # <- literal-code
          - {id: c, module: javascript, inputs: {code: "function main({name}) { return `${name}` }"}}
          - {id: d, module: javascript, inputs: {code: "function main() { return '${name}' }"}}  # <- literal-code
          - {id: e, module: template, inputs: {template: "Dear ${name}"}}  # <- literal-code
          - {id: f, module: python, inputs: {code: "def main(name): return f'${name}'"}}
          - {id: g, module: python, inputs: {code: "def main(name): return '${name}'"}}  # <- literal-code
          - {id: h, module: shell, inputs: {script: 'name="${name}"; echo "$name"'}}  # <- literal-code
    """,
    "credentials": """
        variables:
          placeholder: sk-ant-your-key-goes-here-and-so-on
          word: task-management-for-everyone-in-the-whole-wide-world-today
          local: postgresql://postgres:postgres@localhost/app
          cache_key: 9f86d081884c7d659a2feaa0c55ad015
          max_token: a-rather-long-but-plain-text
          api_key: 9f86d081884c7d659a2feaa0c55ad015  # <- pasted-secret
        steps:
          - {id: a, module: work, inputs: {token: "${secrets.TOKEN_NUMBER_1_OF_2_OR_3}", h: "Bearer ${secrets.A}"}}
    """,
    "triggers": """
        inputs: {ref: string, n: {default: 1}}
        triggers:
          - {cron: "0 9 * * 1-5", timezone: Asia/Tokyo, inputs: {ref: "${env.REF}"}}
          - {cron: "0 9 * *", inputs: {ref: a}}  # <- bad-schedule
          - {cron: "0 25 * * *", inputs: {ref: a}}  # <- bad-schedule
          - {cron: "0 9 * * *", timezone: ../x, inputs: {ref: a}}  # <- bad-schedule
          - {cron: "0 9 * * *", inputs: {ref: "${request.text}"}}  # <- unknown-name
          - {cron: "0 9 * * *", inputs: {rev: a, n: many}}  # <- missing-input unknown-input wrong-type
          - &hook {webhook: a, verify: token, secret: "${secrets.A}", inputs: {ref: "${request.json.ref}"}}
          - {<<: *hook, if: event.kind == "tag"}
          - {<<: *hook, webhook: a}  # <- duplicate-webhook
          - {<<: *hook, webhook: b, secret: plain}  # <- pasted-secret
          - {<<: *hook, webhook: c, dedupe: "${request.body}"}  # <- unknown-name
          - {<<: *hook, webhook: d, inputs: {ref: "${events}"}}  # <- unknown-name
          - {<<: *hook, webhook: e, batch: {key: "${event.user}", quiet_seconds: 1}, inputs: {ref: "${events[0].x}"}}
          - {<<: *hook, webhook: f, batch: {quiet_seconds: 1}, inputs: {ref: "${event.x}"}}  # <- unknown-name
        steps: [{id: a, module: work}]
    """,
    "budget": """
        budget: {max_cost: 1, prices: {small: {input: 1, output: 2}}}
        steps:
          - {id: a, module: llm, inputs: {model: ollama/small, prompt: Hi}}
          - {id: b, module: llm, inputs: {model: "${initial_input.model}", prompt: Hi}}
          - {id: c, module: llm, inputs: {model: [ollama/small, ollama/large], prompt: Hi}}  # <- missing-price
    """,
    "a send may be retried, as only an error that says nothing was sent is": """
        steps: [{id: a, module: work, idempotent: false, retries: 3}]
    """,
    "silencing": """
        variables:
          a: no  # tejun: ignore[unquoted-boolean]
          # tejun: ignore[unknown-name, unquoted-boolean] A reason may follow.
          b: [no, "${nothing}"]
          c: no  # tejun: ignore[maybe-unset]  # <- unquoted-boolean
          d: |  # tejun: ignore[unknown-name]
            first line
            ${nothing}
          e: ${nothing}  # <- unknown-name
          f: 1  # tejun: ignore  # <- bad-ignore
        steps: [{id: a, module: work}]
    """,
    "a load error cannot be silenced, and hides what would follow from it": """
        steps:
          - {id: a, module: work, output: {x: x}}  # tejun: ignore[unknown-key]  # <- unknown-key bad-ignore
          - {id: b, module: work, retries: many}  # tejun: ignore[wrong-type]  # <- wrong-type
          - {id: c, module: work, inputs: {x: "${x}"}}
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_reports_the_marked_lines_and_no_other(check_marked, name):
    if name == "triggers":
        pytest.importorskip("cronsim")
    check_marked(CASES[name])


def test_an_unknown_name_gets_the_nearest(check):
    assert [each.hint for each in check(CASES["names"])[:3]] == [
        'did you mean "summary"?',
        "an input is read as initial_input.topic",
        'did you mean "topic"?',
    ]


class Found(TypedDict):
    rows: list[str]
    count: int


def test_a_function_declares_its_inputs_and_outputs(check_marked, registry):
    def search(words: str, limit: int = 10, order: Literal["new", "old"] = "new", tag: str | None = None) -> Found: ...

    registry.register_module("search", search)
    check_marked("""
        inputs: {l: array, text: string}
        steps:
          - id: a
            module: search
            inputs: {words: 5, limit: "3", order: OLD, tag: null}
            outputs: {rows: rows, count: n}
          - {id: b, module: search, inputs: {words: "${n}", limit: "${initial_input.text}"}, foreach: "${rows}"}
          - {id: c, module: search, inputs: {word: x}}  # <- missing-input unknown-input
          - {id: d, module: search, inputs: {words: x, limit: few, order: best}}  # <- wrong-type wrong-type
          - {id: e, module: search, inputs: {words: "${rows}", tag: "${initial_input.l}"}}  # <- wrong-type wrong-type
          - {id: f, module: search, inputs: {words: x}, outputs: {row: row}}  # <- unknown-output
          - {id: g, module: work, foreach: "${n}"}  # <- wrong-type
          - {id: h, module: work, inputs: {x: "${steps.a.outputs.total}"}}  # <- unknown-output
          - {id: i, steps: [{id: j, module: set, inputs: {x: 1}}], outputs: {x: y, z: w}}  # <- unknown-output
    """)


def test_what_a_class_says_of_itself_gives_only_warnings(check_marked, registry):
    class Writer:
        def execute(self, inputs): ...

        @classmethod
        def get_module_info(cls):
            return {"inputs": {"texts": "List[str]", "images": "List[Dict]"}, "outputs": {"title": "str"}}

    registry.register_module("Writer", Writer)
    findings = check_marked("""
        steps:
          - {id: a, module: Writer, config: {n: 1}, inputs: {texts: 5}, outputs: {title: title}}
          - {id: b, module: Writer, inputs: {text: x}, outputs: {body: body}}  # <- unknown-input unknown-output
    """)
    assert {each.severity for each in findings} == {"warning"}


def test_a_call_of_a_sub_workflow(check_marked, folder):
    folder.write("typed.yaml", "inputs: {n: integer}\nsteps: [{id: a, module: work}]\noutputs: {x: 1}")
    folder.write(
        "loose.yaml",
        'steps: [{id: a, module: work, inputs: {v: "${initial_input.n} ${default(initial_input.m, 1)}"}}]',
    )
    check_marked("""
        steps:
          - {id: a, workflow: typed.yaml, inputs: {n: "3"}}
          - {id: b, workflow: typed.yaml, inputs: {n: three}}  # <- wrong-type
          - {id: c, workflow: loose.yaml, inputs: {n: "${steps.a.outputs.x}"}}
          - {id: d, workflow: loose.yaml}  # <- missing-input
          - {id: e, if: initial_input.again, workflow: flow.yaml, inputs: {again: false}}
    """)


@pytest.mark.parametrize(
    ("header", "name", "severity"),
    [
        ("", "Publisher", "warning"),
        ("", "htp", "error"),
        ("", "LOG", "error"),
        ("tasks: [t.py]\n", "Publisher", "error"),
    ],
)
def test_an_unknown_task_is_a_warning_only_where_a_host_could_register_it(check, folder, header, name, severity):
    folder.write("t.py", "")
    [finding] = check(f"{header}steps: [{{id: a, module: {name}}}]")
    assert (finding.rule, finding.severity) == ("unknown-task", severity)


@pytest.mark.parametrize("comment", ["", "  # tejun: ignore[pasted-secret]"])
def test_no_finding_shows_a_pasted_key(check, comment):
    findings = check(f"steps: [{{id: a, module: sleep, inputs: {{seconds: {KEY}}}}}]{comment}")
    assert {each.rule for each in findings} == {"wrong-type"} | (set() if comment else {"pasted-secret"})
    assert KEY[-12:] not in "".join(f"{each} {each.to_dict()}" for each in findings)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"steps: 5", b"\xff\xff\xff", b"steps: [", b"triggers: [5]\ninputs: 1"]
)
def test_a_bad_file_gives_findings_and_never_raises(check, content):
    assert {each.severity for each in check(content)} == {"error"}


def test_other_things_that_are_no_workflow(folder):
    folder.write("flow.txt", "steps: []")
    for bad in ["absent.yaml", folder / "flow.txt", {"steps": [object()]}]:
        assert [each.rule for each in check_workflow(bad)] == ["file"]


def test_no_finding_shows_the_secret_of_a_webhook(check):
    [finding] = check("triggers: [{webhook: a, verify: token, secret: sesame}]\nsteps: [{id: a, module: work}]")
    assert finding.rule == "pasted-secret"
    assert "sesame" not in str(finding)


@pytest.mark.parametrize(
    ("name", "severity", "hint"),
    [
        ("lgo", "error", 'did you mean "log"?'),
        ("HTTP", "error", 'did you mean "http"?'),
        ("file_read", "error", 'did you mean "file.read"?'),
        ("read.file", "warning", "unless your program registers it"),
        ("templating", "warning", 'did you mean "template"? If not, name the file'),
    ],
)
def test_a_slip_in_the_name_of_a_task_is_an_error(check, name, severity, hint):
    [finding] = check(f"steps: [{{id: a, module: {name}}}]")
    assert finding.severity == severity
    assert hint in finding.hint


def test_what_the_built_in_tasks_would_refuse(check_marked, folder):
    folder.write("there.yaml", "steps: [{id: a, module: set}]")
    findings = check_marked("""
steps:
  - {id: a, module: shell, inputs: {cwd: here}}  # <- missing-input
  - {id: b, module: template, inputs: {file: gone.j2}}  # <- missing-file
  - id: c
    module: llm
    inputs:
      model: ollama/x
      prompt: Hello
      fields: {answer: {enum: [yes, no]}}
      tools:
        - http
        - work
        - there.yaml
        - ${initial_input.more}
        - wrok  # <- unknown-task
        - their.yaml  # <- missing-file
        - approval  # <- wrong-type
  - id: d
    module: python
    inputs:
      code: |
        import re
        def main(:  # <- bad-code
            return 1
  - {id: e, module: python, inputs: {code: 'main = lambda: "\\d"'}}
""")
    assert [each.hint for each in findings[2:4]] == ['did you mean "work"?', 'did you mean "there.yaml"?']


def test_a_task_of_the_users_own_is_not_held_to_the_rules_of_its_namesake(check_marked, registry):
    registry.register_module("llm", lambda tools: {})
    check_marked("steps: [{id: a, module: llm, inputs: {tools: [anything]}}]")


def test_arguments_and_headers_are_text(check_marked):
    check_marked("""
steps:
  - {id: a, module: shell, inputs: {command: [echo, no, 3], env: {DEBUG: off}}}
  - {id: b, module: shell, inputs: {command: [pyenv, local, 3.10]}}
  - {id: c, module: http, inputs: {url: x, query: {safe: off, version: 1.20}}}
  - {id: d, module: http, inputs: {url: x, json: {safe: off}}}  # <- unquoted-boolean
""")


def test_the_fix_for_a_shell_default_is_a_valid_expression(check):
    [finding] = check("variables: {n: 1}\nsteps: [{id: a, module: shell, inputs: {script: 'echo ${n:-0}'}}]")
    assert '`env: {N: "${n}"}`' in finding.hint
