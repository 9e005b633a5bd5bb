"""Clean environments, and whole processes timed in turns."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "bench"


class Job(NamedTuple):
    """A command and the folder that it runs in. It must succeed and print `proof`, or it is not believed."""

    command: list
    folder: Path
    proof: str = ""
    env: dict | None = None


class Figures(NamedTuple):
    seconds: float
    megabytes: float


def say(text):
    print(text, file=sys.stderr, flush=True)


@cache
def environment(name, *packages):
    """An environment that holds these packages alone, with bytecode. It is kept until the packages change.

    uv fills it from outside, so it has no pip to add to its size and no .pth file to slow its start.
    """
    path, wanted = BUILD / "environments" / name, " ".join([sys.version, *packages])
    stamp = path / "installed.txt"
    if str(ROOT) in wanted or not stamp.exists() or stamp.read_text() != wanted:
        say(f"Installing {name}")
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", path], check=True)
        install = [_uv(), "pip", "install", "--quiet", "--compile-bytecode", "--reinstall-package", "tejun"]
        subprocess.run([*install, "--python", path / "bin/python", *packages], check=True)
        stamp.write_text(wanted)
    return path


def tejun():
    """The command, installed afresh from this checkout."""
    return environment("tejun", str(ROOT)) / "bin/tejun"


def _uv():
    path = BUILD / "uv"
    if not (path / "bin/uv").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", path], check=True)
        subprocess.run([path / "bin/python", "-m", "pip", "install", "--quiet", "uv"], check=True)
    return path / "bin/uv"


def new_folder(files=None, *, copy_of=None):
    """A folder to run in. It is on the checkout's disk, as the system's temporary folder may be in memory."""
    (BUILD / "work").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=BUILD / "work"))
    if copy_of:
        shutil.copytree(copy_of, folder, dirs_exist_ok=True)
    for name, text in (files or {}).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def run_once(job):
    folder = job.folder
    # Nothing else is inherited, so no setting of this shell turns off bytecode, or turns on tracing or a proxy.
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"} | (job.env or {})
    stopwatch = [sys.executable, "-I", "-S", ROOT / "bench/stopwatch.py", "figures.txt"]
    with open(folder / "stdout.txt", "wb") as out, open(folder / "stderr.txt", "wb") as err:
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
        subprocess.run([*stopwatch, *job.command], cwd=folder, env=env, check=True, **streams)
    code, seconds, peak = map(float, (folder / "figures.txt").read_text().split())
    printed = (folder / "stdout.txt").read_text("utf-8") + (folder / "stderr.txt").read_text("utf-8")
    if code or job.proof not in printed:
        fault = f"exited with {code:.0f}" if code else f"did not print {job.proof}"
        sys.exit(f"{printed[-2000:]}\n{' '.join(map(str, job.command))} {fault}, in {folder}")
    return Figures(seconds, peak / 1e6)


def measure(jobs, rounds):
    """The median figures of each job in a dict. Jobs take turns, so that a busy moment slows them all alike."""
    _warm_up, *timed = ([run_once(job) for job in jobs.values()] for _ in range(1 + rounds))
    samples = zip(*timed, strict=True)
    return {name: Figures(*map(statistics.median, zip(*next(samples), strict=True))) for name in jobs}


def megabytes_in(*paths):
    files = (file for path in paths for file in path.rglob("*") if file.is_file() and not file.is_symlink())
    return sum(file.stat().st_size for file in files) / 1e6


def duration(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def table(header, rows):
    """Markdown, with every column but the first aligned right."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]])
