"""The commands that a user is told to type next."""

import shlex
from collections.abc import Iterable

from tejun.engine.result import RunResult

_CHOICES = "--done", "--from"
_TO_APPROVE = "To approve (or add --reject):"


def command_line(*words: str, temporal: str | None) -> str:
    """`temporal` is the address of the run's server, if it has one."""
    return shlex.join(["tejun", *words, *(() if temporal is None else ("--temporal", temporal))])


def next_commands(result: RunResult, temporal: str | None, env_files: Iterable[str] = ()) -> str:
    """How to go on with a run that has not succeeded. One that has ended on Temporal cannot."""
    shared = [word for path in env_files for word in ("--env-file", path)]

    def line(name: str, *options: str) -> str:
        return "\n  " + command_line(name, result.run_id, *options, *shared, temporal=temporal)

    if len(result.waiting) > 1:
        return _TO_APPROVE + "".join(line("approve", "--step", each.path) for each in result.waiting)
    if result.waiting:
        return _TO_APPROVE + line("approve")
    if temporal is not None:
        return ""
    if paths := [each.path for each in result.unknown]:
        done, again = (line("resume", *(word for path in paths for word in (flag, path))) for flag in _CHOICES)
        if len(paths) == 1:
            return f'Find out whether "{paths[0]}" took effect. If it did:{done}\nIf not, to run it again:{again}'
        question = f"Find out which of these {len(paths)} took effect, and give each one of the two flags."
        return f"{question} If all did:{done}\nIf none did, to run them again:{again}"
    return "To go on from there:" + line("resume")
