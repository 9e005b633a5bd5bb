"""The fuzzing target for finding the pipes in a shell script."""

from tejun.builtin.shell_pipes import with_strict_pipes

SEEDS = {
    "script": [
        b'f() { a | b "$(c | d)" `e | f`; }\nif ! g |& h; then i <<-E | j\n\tk\n\tE\nfi',
        b"case $((1 | 2)) in a | b) for c do [[ d || e ]] | ${f:-<(g)}; done;; esac # h",
    ]
}


def script(data):
    """Text is only ever added, and no line moves. Nothing is run."""
    text = data.decode(errors="replace")
    strict = with_strict_pipes(text)
    remaining = iter(strict)
    assert all(character in remaining for character in text)
    assert strict.count("\n") == text.count("\n")
    return "_tejun_pipe" in strict
