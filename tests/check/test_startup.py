"""Every run is checked first, so a plain workflow must not pay for the rules that it has no use for."""

import subprocess
import sys

LIST_MODULES = """
import sys, tejun
assert tejun.check_workflow("flow.yaml") == []
print(*(name.removeprefix("tejun.check.") for name in sys.modules if name.startswith("tejun.check.")))
"""


def test_a_plain_workflow_imports_few_rules(folder):
    folder.write(
        "flow.yaml",
        """
steps:
  - {id: a, module: set, inputs: {x: [1, 2]}}
  - {id: b, module: set, foreach: "${x}", inputs: {y: "${item}"}, on_failure: explain}
  - {id: c, module: log, inputs: {message: "${y}"}, on_success: end}
  - {id: explain, module: log, inputs: {message: "${x} ${last_error_message}"}}
outputs: {x: "${x}"}
""",
    )
    done = subprocess.run([sys.executable, "-c", LIST_MODULES], check=True, capture_output=True, text=True)
    assert set(done.stdout.split()) == {
        "calls",
        "checker",
        "credentials",
        "files",
        "glance",
        "outline",
        "traps",
        "types",
    }
