"""A failure anywhere in a script's pipe fails it, and a reader that stops early does not."""

import shutil
import subprocess
import sys

import pytest

from tejun import Context
from tejun.builtin.shell import shell

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")

ENDLESS_PYTHON = f"{sys.executable} -c 'while True: print(1)'"


def run(script):
    outputs = shell(Context(), script=script, check=False)
    return outputs["exit_code"], outputs["stdout"]


@pytest.mark.parametrize(
    "script",
    [
        "(exit 3) | cat; echo on",
        "echo a | (cat >/dev/null; exit 3) | cat",
        "(exit 3) | head -1",
        "(echo a; exit 3) | head -1 >/dev/null",
        "(exit 2) | (exit 3)",
        'x="$( (exit 3) | cat)"; echo on',
        "x=`(exit 3) | cat`; echo on",
        "f() { (exit 3) | cat; echo on; }; f",
        "for n in 1 2; do (exit 3) |\n  # why\n  cat; echo on; done",
        "case a in b|a) (exit 3) | cat;; esac; echo on",
        "sh <<'END' | cat\nexit 3 # it's | here\nEND\necho on",
        "#!/usr/bin/env bash\n(exit 3) | cat",
        '(exit 3) | cat; echo "${PIPESTATUS[0]}"',
    ],
)
def test_a_failure_in_a_pipe_fails_the_script(script):
    assert run(script) == (3, "")


@pytest.mark.parametrize(
    "script",
    [
        "yes 1 | head -1",
        "yes 1 | sed s/2/3/ | head -5 | tail -1",
        'x=$(seq 999999 | head -1); echo "$x"',
        "if seq 999999 | grep -q 5; then echo 1; fi",
        "seq 999999 | head -1 || echo failed",
        "seq 999999 | sed 1q >/dev/null && echo 1",
        f"{ENDLESS_PYTHON} | head -1",
        "(trap '' PIPE; exec yes 1) | head -1",
        "while :; do echo 1; done | { read n; echo $n; }",
    ],
)
def test_a_reader_that_stops_early_is_no_failure(script):
    assert run(script) == (0, "1")


@pytest.mark.parametrize(
    "script",
    [
        "false | cat || echo handled $?",
        "set +e; false | cat; echo $?",
        "if ! false | cat; then echo a; elif echo b | cat; then :; else echo c | cat; fi",
        "false; echo on | cat",
        "false && echo a | cat; echo on",
        "(exit 4) || echo $? | cat",
        "echo 'a | b' \"c | $(echo d | tr d e)\" f\\|g # h | i",
        "echo $((1 | 2)) $(( (4 | 1) )); ((1 | 2)) && echo a#b | cat",
        "[[ a =~ ^(a|b)$ || b == c ]] && echo yes | cat",
        "x='a|b'; echo ${x%|*} ${#x} \"${y:-$(echo c | cat)}\" | cat",
        "a=(if done); echo ${a[@]} done fi } | cat",
        "function f { echo a | cat; }\nfunction g() {\n f | cat\n}\nh()\n{\n g | cat\n}\nh",
        "set -- a b; for x do echo $x | cat; done | sort -r",
        "for ((n = 0; n < 2; n++)); do echo $n | cat; done",
        "case b in\n (a) ;;\n b | c) echo b | cat\nesac | cat",
        "cat <<-A | cat - <(echo b | cat); cat <<B\n\ta | $((1 + 1))\n\tA\nb ' |\nB",
        "{ echo a; echo b >&2; } 2>&1 | sort; ls /none |& wc -l || :",
        "{ (echo a | cat) } | cat; if true; then (echo b) fi | cat",
        "echo a | cat & wait $!",
        "echo a \\\n | cat >&1\necho $LINENO",
        "n=1; echo 2 | read n; echo $n",
        "echo $'it\\'s |' | cat",
        "echo 'a | b",
    ],
)
def test_other_scripts_mean_what_they_do_under_pipefail(script):
    bash = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, text=True)
    assert run(script) == (bash.returncode, bash.stdout.removesuffix("\n"))
    assert run(f"{script}\nyes | head -0")[0] == bash.returncode


def test_a_script_for_sh_keeps_its_meaning():
    assert run(r"echo -n 'a\tb'; alias say=echo" + "\nsay c") == (0, "a\tbc")
    assert run("x=$(false; echo on)") == (1, "")


def test_the_first_line_picks_another_shell():
    assert run("#!/bin/sh\nfalse | cat") == (0, "")


def test_sh_runs_it_where_there_is_no_bash(tmp_path, monkeypatch):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run("echo $0 | { read name; echo $name; }") == (0, "sh")
