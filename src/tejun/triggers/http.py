"""Requests and responses as a trigger sees them, free of any web framework."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tejun.language import WorkflowError, parse_data

MAX_DEPTH = 100


class RequestRefused(Exception):
    """Answers a request with this HTTP `status` and message. The request starts nothing."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


class CaselessHeaders(dict[str, str]):
    """Has its names in lower case, and finds them in any."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(str(name).lower())


class TriggerRequest(NamedTuple):
    """A request to one of a driver's `paths`. The names of its `headers` are in lower case."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes


class TriggerResponse(NamedTuple):
    """The answer to a request."""

    body: str | bytes
    content_type: str = "application/json"
    status: int = 200
    headers: Mapping[str, str] = {}


def parse_body(body: bytes) -> Any:
    """The JSON in a request's body. Raises `RequestRefused`, naming the cause."""
    try:
        value = parse_data(body, "json", "body")
    except WorkflowError as error:
        causes = (f"{each.message} ({each.at})" for each in error.diagnostics)
        raise RequestRefused(400, f"the body is not valid JSON: {'; '.join(causes) or error}") from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return value
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
    raise RequestRefused(400, f"the body is nested deeper than the limit of {MAX_DEPTH} levels")
