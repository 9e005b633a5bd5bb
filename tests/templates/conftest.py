import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tejun as package


@pytest.fixture
def use_template(folder):
    """Copies a template's files into the test's folder, or into a folder inside it."""

    def copy(name, into="."):
        shutil.copytree(Path(package.__file__).with_name("templates") / name, folder / into, dirs_exist_ok=True)

    return copy


@pytest.fixture
def run(tejun):
    """Runs a workflow with the real command, and returns what `--json` prints."""

    def run_workflow(workflow="workflow.yaml", env=None, **inputs):
        options = [word for name, value in inputs.items() for word in ("-i", f"{name}={value}")]
        finished = tejun("run", workflow, "--json", *options, env=env)
        assert finished.stdout, finished.stderr
        return json.loads(finished.stdout) | {"log": finished.stderr}

    return run_workflow


@pytest.fixture
def sample_api(folder):
    """Starts the template's sample_api.py on a free port, and returns its address."""
    started = []

    def start():
        command = [sys.executable, folder / "sample_api.py", "0"]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
        return started[-1].stdout.readline().strip()

    yield start
    for server in started:
        server.kill()
        server.communicate()
