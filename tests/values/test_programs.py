"""What comes back from Node.js and from commands."""

import shutil
from decimal import Decimal

import pytest
from support.one_step import failure_of, outputs_of, run_step

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")

TOKYO_IN_SHIFT_JIS = r"printf '\223\214\213\236'"


@needs_node
def test_what_json_lacks_comes_back_as_data():
    code = """function main() { return {
        file: Buffer.from("hi"), view: new Uint8Array([1, 2, 3]).subarray(1), floats: new Float32Array([0.5]),
        name: Promise.resolve("Eve"), deep: [Promise.resolve({n: Promise.resolve(2n ** 64n), b: Buffer.from("")})],
        day: new Date(0), map: new Map([["a", new Set([1])]]), error: new RangeError("no"),
        url: new URL("https://example.com"), gone: undefined, gaps: [undefined], nothing: Promise.resolve(),
    } }"""
    assert outputs_of("javascript", code=code) == {
        "file": b"hi",
        "view": b"\2\3",
        "floats": [0.5],
        "name": "Eve",
        "deep": [{"n": 2**64, "b": b""}],
        "day": "1970-01-01T00:00:00.000Z",
        "map": {"a": [1]},
        "error": "RangeError: no",
        "url": "https://example.com/",
        "gaps": [None],
        "nothing": None,
    }


@needs_node
@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("Number('x')", '"v" in the result is NaN'),
        ("Promise.resolve(1 / 0)", '"v" in the result is Infinity'),
        ("new Date('soon')", "Invalid Date"),
        ("() => 1", "type Function"),
        ("[1].values()", "Iterator"),
        ("new Map([[{}, 1]])", "objects as keys"),
        ("Promise.reject(new Error('late'))", "late"),
    ],
)
def test_or_fails_the_step(value, words):
    failure = failure_of("javascript", code=f"function main() {{ return {{v: {value}}} }}")
    assert failure.type == "JavaScriptError"
    assert words in failure.message


@needs_node
def test_a_decimal_too_large_for_javascript_is_refused():
    code = "function main({n}) { return n + 1 }"
    assert outputs_of("javascript", code=code, args={"n": Decimal("0.33333333333333333333")})["result"] == 4 / 3
    assert "str()" in failure_of("javascript", code=code, args={"n": Decimal("12345678901234567.89")}).message


def test_output_in_another_encoding_fails_once_and_says_what_to_do(folder):
    result = run_step("shell", {"retries": 2}, script=f"echo x >> ran; {TOKYO_IN_SHIFT_JIS}")
    assert "is not UTF-8; name its `encoding`" in result.error.message
    assert (folder / "ran").read_text() == "x\n"


def test_and_is_read_once_that_is_named():
    assert outputs_of("shell", script=TOKYO_IN_SHIFT_JIS, encoding="shift_jis")["stdout"] == "東京"
    assert "no encoding" in failure_of("shell", script="true", encoding="klingon").message


def test_a_failed_command_shows_both_of_its_outputs():
    message = failure_of("shell", script="echo 'test_a FAILED'; echo 'warning: old' >&2; exit 1").message
    assert message == "the script exited with code 1: warning: old\nand on stdout: test_a FAILED"
