import pytest

from tejun import ServiceRegistry, check_workflow


@pytest.fixture
def registry():
    """Knows `work`, which takes anything, may fail, and declares no outputs."""
    registry = ServiceRegistry()
    registry.register_module("work", lambda **inputs: inputs)
    return registry


@pytest.fixture
def check(folder, registry):
    def check(text):
        folder.write("flow.yaml", text)
        return check_workflow("flow.yaml", registry=registry)

    return check


@pytest.fixture
def check_marked(check):
    """Asserts that the findings are exactly those marked in the text, each as `# <- rule` on its line."""

    def check_marked(text):
        lines = enumerate(text.lstrip("\n").splitlines(), 1)
        marked = [(number, rule) for number, line in lines for rule in line.partition("# <- ")[2].split()]
        findings = check(text)
        assert [(each.at.line, each.rule) for each in findings] == marked, "\n".join(map(str, findings))
        return findings

    return check_marked
