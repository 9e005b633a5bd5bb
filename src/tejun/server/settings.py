"""What a server is told when it starts."""

from typing import NamedTuple


class Settings(NamedTuple):
    directory: str
    host: str
    port: int
    url: str
    """Where people reach the server, without a final slash. If empty, it is made of the host and port."""
    tasks: list[str]
    max_runs: int
    max_queued: int
    grace_seconds: float
