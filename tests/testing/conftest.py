import textwrap

import pytest

from tejun import run_tests

collect_ignore = ["recorded/prices.test.yaml"]  # It expects results that were wrong. See test_record.py.


@pytest.fixture
def verdict(folder):
    """Runs one test of a workflow. The test's first line is line 3 of flow.test.yaml."""

    def run(workflow, test, **options):
        folder.write("flow.yaml", workflow)
        body = textwrap.indent(textwrap.dedent(test).strip("\n"), "    ").lstrip()
        folder.write("flow.test.yaml", f"workflow: flow.yaml\ntests:\n  - {body}\n")
        [only] = run_tests("flow.test.yaml", **options).tests
        return only

    return run


@pytest.fixture
def passes(verdict):
    def run(workflow, test, **options):
        found = verdict(workflow, test, **options)
        assert found.passed, found.explanation
        return found

    return run
