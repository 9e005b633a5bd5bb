"""Reads the JSON that a request brings."""

from typing import Any

from werkzeug.exceptions import BadRequest

from tejun.language import WorkflowError, parse_data

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 100


def parse_body(body: bytes) -> Any:
    """Raises `BadRequest`, naming the cause."""
    try:
        value = parse_data(body, "json", "body")
    except WorkflowError as error:
        causes = (f"{each.message} ({each.at})" for each in error.diagnostics)
        raise BadRequest(f"the body is not valid JSON: {'; '.join(causes) or error}") from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return value
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
    raise BadRequest(f"the body is nested deeper than the limit of {MAX_DEPTH} levels")
