"""Steps that have not succeeded, but whose tools have acted. A resume protects them as it does steps that act."""

import json
from typing import NamedTuple

from .database import Database

_CALLERS = """
SELECT path, step, call, element, max(number) FROM attempts WHERE run = ?1 AND path IN (
    SELECT caller FROM tool_calls WHERE run = ?1 AND state = 'open'
    AND json_extract(record, '$.idempotent') = 0 AND json_extract(record, '$.failure.harmless') IS NOT 1
) GROUP BY path
"""


class ToolCaller(NamedTuple):
    """As its last attempt was recorded, even if a resume has forgotten that."""

    path: str
    step: str
    module: str
    call: str
    element: str | None


def read_tool_callers(database: Database, run: int) -> dict[str, ToolCaller]:
    return {
        path: ToolCaller(path, step, json.loads(call)[0], call, element)
        for path, step, call, element, _ in database.query(_CALLERS, run)
    }
