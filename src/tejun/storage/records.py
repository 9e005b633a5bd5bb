"""The recorded attempts of a run, as replay reads them."""

import json
from typing import Any, NamedTuple

from tejun.engine.failure import Failure

from .codec import Unstorable
from .database import Database
from .packing import Damaged, Unpacker


class Record(NamedTuple):
    """One attempt that is not forgotten. A success without `outputs` had a result that could not be stored."""

    number: int
    path: str
    step: str
    attempt: int
    status: str
    started: float
    ended: float | None
    call: str
    module: str
    idempotent: bool
    handling: tuple[str, ...]
    cleanup: str
    element: str | None
    outputs: dict[str, Any] | None
    failure: Failure | None
    deadline: float | None
    damaged: bool
    """Whether the journal has lost the result since."""

    @property
    def may_have_acted(self) -> bool:
        return self.status != "waiting" and not (self.failure and self.failure.harmless)


Records = dict[str, list[Record]]
"""Each path's attempts, in order."""


def read_records(database: Database, run: int, unpacker: Unpacker) -> Records:
    records: Records = {}
    for row in database.query("SELECT * FROM attempts WHERE run = ? AND NOT forgotten ORDER BY number", run):
        (module, *_, cleanup), outcome = json.loads(row["call"]), json.loads(row["outcome"] or "{}")
        outputs, damaged = None, False
        try:
            if "outputs" in outcome and "lost" not in outcome:
                outputs = unpacker.unpack(outcome["outputs"])
        except (Unstorable, Damaged) as error:
            damaged = isinstance(error, Damaged)
        record = Record(
            **{name: row[name] for name in ("number", "path", "step", "attempt", "status", "started", "ended")},
            call=row["call"],
            element=row["element"],
            idempotent=bool(row["idempotent"]),
            handling=tuple(row["handling"].split("\n")),
            module=module,
            cleanup=cleanup,
            outputs=outputs,
            failure=Failure.from_dict(outcome["failure"]) if "failure" in outcome else None,
            damaged=damaged,
            deadline=outcome.get("deadline"),
        )
        records.setdefault(record.path, []).append(record)
    return records
