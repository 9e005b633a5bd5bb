import subprocess
import sys
from xml.etree import ElementTree

import pytest

FLOW = """
    steps:
      - {id: fetch, module: http, outputs: {text: page}, on_success: end, on_failure: sorry}
      - {id: sorry, module: log, inputs: {message: "${page}"}}
"""
TESTS = """
    workflow: flow.yaml
    tests:
      - name: a page is fetched
        mocks: {fetch: {outputs: {text: hi}}}
        expect: {variables: {page: hi}}
"""
FAILING = """\
      - name: "<wrong> & \\e[31m"
        mocks: {fetch: {outputs: {text: hi}}}
        expect: {variables: {page: ho}}
"""


@pytest.fixture(autouse=True)
def project(folder):
    folder.write("flows/flow.yaml", FLOW)
    folder.write("flows/flow.test.yaml", TESTS)
    folder.write("alerts.test.yaml", "rule_files: [of another tool]")
    folder.write("node_modules/x/broken.test.yaml", "workflow: [")


@pytest.mark.parametrize("paths", [[], ["flows"], ["flows/flow.yaml"], [".", "flows/flow.test.yaml"]])
def test_tests_are_found_once_and_leave_nothing_behind(folder, tejun, paths):
    done = tejun("test", *paths)
    assert (done.returncode, done.stderr) == (0, "")
    assert "a page is fetched\n\n1 passed" in done.stdout
    assert not (folder / ".tejun").exists()


@pytest.mark.parametrize(
    ("path", "words"),
    [("empty", "there are no tests in"), ("gone.test.yaml", "cannot read"), ("empty/f.yaml", "no tests beside it")],
)
def test_nothing_to_run_is_an_error(folder, tejun, path, words):
    folder.write("empty/f.yaml", FLOW)
    done = tejun("test", path)
    assert done.returncode == 2
    assert words in done.stderr


def test_a_failure_is_shown_and_written_as_junit(folder, tejun):
    folder.write("flows/flow.test.yaml", TESTS + FAILING)
    done = tejun("test", "--junit", "out/report.xml")
    assert done.returncode == 1
    assert 'flow.test.yaml:8:32: error: variables.page is "hi", but "ho" was expected' in done.stdout
    assert "1 failed, 1 passed" in done.stdout
    assert "\x1b" not in done.stdout
    suite = ElementTree.parse(folder / "out/report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite[1].get("name") == "<wrong> & \\x1b[31m"
    assert "variables.page" in suite[1].find("failure").text


def test_explore_fails_the_command(tejun):
    done = tejun("test", "--explore")
    assert done.returncode == 1
    assert 'if "fetch" fails, "sorry" reads ${page}' in done.stdout


def test_coverage_lists_and_draws_what_is_untested(tejun):
    shown = tejun("test", "--coverage").stdout
    assert "1 of 2 steps (50%), 1 of 3 edges (33%)" in shown
    assert "flow.yaml:3: untested step sorry" in shown
    assert "untested edge fetch -> sorry (on failure)" in shown
    assert "untested" in shown.partition("```mermaid")[2]


def test_coverage_adds_up_a_sub_workflow_from_its_own_tests_and_its_callers(folder, tejun):
    folder.write("flows/flow.yaml", FLOW.replace("${page}", "sorry"))
    folder.write("top.yaml", "steps: [{id: each, workflow: flows/flow.yaml, foreach: [1]}]")
    folder.write("top.test.yaml", "workflow: top.yaml\ntests: [{mocks: {each/fetch: {error: x}}, expect: {error: x}}]")
    assert "flow.yaml: 2 of 2 steps (100%), 3 of 3 edges (100%)" in tejun("test", "--coverage").stdout


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)


def test_pytest_collects_workflow_tests(folder):
    folder.write("flows/flow.test.yaml", TESTS + FAILING)
    shown = run_pytest("-v").stdout
    assert "flow.test.yaml::a page is fetched PASSED" in shown
    assert 'variables.page is "hi"' in shown
    assert "1 failed, 1 passed" in shown


def test_pytest_explores_when_asked():
    assert 'if "fetch" fails' in run_pytest("--tejun-explore").stdout


def test_pytest_shows_a_mistake_without_a_traceback(folder):
    folder.write("flows/flow.test.yaml", TESTS.replace("{fetch:", "{fech:"))
    shown = run_pytest().stdout
    assert 'did you mean "fetch"?' in shown
    assert "reading.py" not in shown


def test_the_plugin_imports_nothing_where_there_are_no_workflow_tests(folder, monkeypatch):
    folder.write(
        "plain/test_modules.py",
        """
        import sys
        def test_modules():
            loaded = {name for name in sys.modules if name.startswith("tejun")}
            assert loaded == {"tejun", "tejun.lazy_exports", "tejun.pytest_plugin"}
        """,
    )
    monkeypatch.chdir("plain")
    done = run_pytest()
    assert done.returncode == 0, done.stdout
