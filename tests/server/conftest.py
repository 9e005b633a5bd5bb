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
