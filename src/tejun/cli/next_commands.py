"""The commands that a user is told to type next."""

import shlex
from collections.abc import Iterable

from tejun.engine.result import RunResult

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
    error = result.error
    if error and error.outcome_unknown:
        return "Once you have made sure that it did not take effect:" + line("resume", "--from", error.causes[0])
    return "To go on from there:" + line("resume")
