import shutil
from pathlib import Path

import pytest
from support.one_step import failure_of, outputs_of

from tejun import TaskRunner

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs node")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("function main({n}) { return {text: `${n}個`} } // the end", {"text": "2個"}),
        ("const main = async ({n}) => [n]", {"result": [2]}),
        ("module.exports.main = ({n}) => new Set([n])", {"result": [2]}),
        ("function main() { setInterval(() => {}, 1000) }", {}),
        ("const fs = await import('node:path'); const main = () => fs.basename('a/b')", {"result": "b"}),
    ],
)
def test_main_gives_outputs_as_a_task_does(code, expected):
    assert outputs_of("javascript", code=code, args={"n": 2}) == expected


def test_values_cross_unchanged():
    args = {"id": 1234567890123456789, "ids": [-(2**70)], "text": "42", "odd": "'\"`${x}\n🚀", "no": None}
    args["large"] = "あ" * 2_000_000
    assert outputs_of("javascript", code="const main = (args) => args", args=args) == args


def test_printing_goes_to_the_log_and_not_the_result(capsys):
    code = "function main() { console.log('{\"n\": ' + 6 * 7); process.stdout.write('}'); return {n: 1} }"
    step = {"id": "js", "module": "javascript", "inputs": {"code": code}, "outputs": {"n": "n"}}
    assert TaskRunner({"steps": [step]}, verbose=True).run()["n"] == 1
    assert '{"n": 42' in capsys.readouterr().err


def test_require_looks_in_the_run_directory():
    Path("helper.js").write_text("exports.n = 5")
    assert outputs_of("javascript", code="const main = () => require('./helper')") == {"n": 5}


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        ("function main() {\n  null.x\n}", "JavaScriptError", "(line 2 of the code)"),
        ("async function main() { throw 'no stock' }", "JavaScriptError", "no stock"),
        ("const main = () => new Promise(() => {})", "JavaScriptError", "before `main` gave a result"),
        ("function main() { const a = {}; a.a = a; return a }", "JavaScriptError", "circular"),
        ("function main() { process.exit(4) }", "CommandError", "code 4"),
        ("\n\nfunction main( {]", "PermanentError", "(line 3 of the code)"),
        ("export function main() {}", "PermanentError", "write a plain `function main(args)`"),
        ("const other = 1", "PermanentError", "must define `function main(args)`"),
    ],
)
def test_failures_are_explained(code, kind, message):
    failure = failure_of("javascript", code=code)
    assert failure.type == kind
    assert message in failure.message


def test_a_timeout_stops_a_busy_loop():
    assert "Timeout" in failure_of("javascript", {"timeout_seconds": 0.5}, code="for (;;);").type


def test_a_missing_node_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs Node.js" in failure_of("javascript", code="function main() {}").message


def test_a_library_is_found_beside_the_workflow(folder):
    folder.write("flow/shared.js", "const twice = (n) => 2 * n;")
    step = "{id: js, module: javascript, inputs: {library: shared.js, code: 'const main = () => twice(2)'}}"
    workflow = folder.write("flow/workflow.yaml", f"steps: [{step}]\noutputs:\n  n: ${{steps.js.outputs.result}}")
    assert TaskRunner(str(workflow), verbose=False).run().outputs == {"n": 4}
    assert "cannot read the library gone.js" in failure_of("javascript", code="", library="gone.js").message
