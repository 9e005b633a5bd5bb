"""Installed outside the checkout, with nothing but PyYAML."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_its_first_workflow(folder, source):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
        [package] = (folder / "dist").iterdir()
    elif shutil.which("git") and (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs git, and a clone")
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(*pip, "--python", "env/bin/python", "install", package)

    [packages] = (folder / "env").glob("lib/*/site-packages")
    assert sorted(each.name.split("-")[0].lower() for each in packages.glob("*.dist-info")) == ["pyyaml", "tejun"]
    assert (packages / "tejun/py.typed").exists()
    tejun = folder / "env/bin/tejun"
    assert run(tejun, "help", "safety").startswith("# ")
    for template in ("starter", "line-to-blog"):
        run(tejun, "init", template, "--template", template)
        assert json.loads(run(tejun, "run", "workflow.yaml", "--json", cwd=template))["status"] == "succeeded"
    lacking = subprocess.run([tejun, "serve", "starter"], capture_output=True, text=True, timeout=60)
    assert lacking.returncode == 2
    assert "[server]" in lacking.stderr
