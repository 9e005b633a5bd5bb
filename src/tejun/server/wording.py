"""Words errors for someone who sent a request, and has no command line."""

import re

from tejun.language import WorkflowError


def is_bad_input(error: WorkflowError) -> bool:
    """Whether the caller's inputs are at fault, and not the workflow's files."""
    return bool(error.diagnostics) and all(each.rule == "bad-input" for each in error.diagnostics)


def reasons(error: WorkflowError) -> list[str]:
    """One for each problem. Only bad inputs keep their hints, as another rule's may be a traceback."""
    if not error.diagnostics:
        return [re.sub(r"(?<= )--(step|from)\b", r'"\1"', str(error))]
    return [
        f"{each.message}; {each.hint}"
        if each.rule == "bad-input" and each.hint and "`-i " not in each.hint
        else each.message
        for each in error.diagnostics
    ]
