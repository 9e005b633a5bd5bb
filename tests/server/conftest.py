from contextlib import ExitStack

import pytest
from support.server import GATE, Server


@pytest.fixture
def serve(folder):
    """Starts a server on `folder`, which has the task `gate` in gate.py."""
    folder.write("gate.py", GATE)
    with ExitStack() as stack:
        yield lambda *options, **settings: stack.enter_context(Server(folder, *options, **settings))


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    """One server for a whole module, on the module's `FILES`."""
    folder = tmp_path_factory.mktemp("served")
    for name, text in ({"gate.py": GATE} | request.module.FILES).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    with Server(folder, env=getattr(request.module, "ENV", None)) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    from support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, server):
    """Opens a page, signed in. A script's error or a breach of the content policy fails the test."""
    from support.browser import open_page

    problems = []
    yield lambda path, server=server, **options: open_page(browser, server, path, problems, **options)
    for context in browser.contexts:
        context.close()
    assert problems == []
