"""Reads a stored run for a new one that reuses its results. Nothing here changes it."""

import json
from collections.abc import Mapping
from typing import Any

from tejun.language import Workflow, WorkflowError
from tejun.tasks.masking.secrets import Secrets

from .codec import Unstorable
from .runs.records import Records, read_records, repacked
from .store import Store
from .values import secret_inputs
from .values.digests import SealedDigests
from .values.restore_secrets import Restorer, Unchanged
from .values.unpacking import Damaged, Unpacker


class EarlierRun:
    def __init__(self, store: Store, run_id: str) -> None:
        self.info = store.info(run_id)
        self._store = store
        [row] = store.database.query("SELECT * FROM runs WHERE id = ?", self.info.id)
        self._number: int = row["number"]
        self._plan = json.loads(row["plan"])
        self.directory = store.locate(self._plan["directory"], row)

    def lineage(self) -> tuple[str, ...]:
        """Its id and, if it ended before it had taken all that it could, those of the runs that it was reusing."""
        before = () if self.info.status == "succeeded" else self._plan.get("reuse", ())
        kept = (each for each in before if self._store.database.query("SELECT 1 FROM runs WHERE id = ?", each))
        return (self.info.id, *kept)

    def kept_secrets(self) -> list[str]:
        return secret_inputs.read(self._store.directory, self.info.id)

    def inputs(self, secrets: Secrets) -> tuple[dict[str, Any], list[str]]:
        """Those that can be read back with these secrets, and the names of the others."""
        unpacker, inputs, lost = Unpacker(self._store.database, self._number, secrets), {}, []
        for pair in self._plan["inputs"]:
            try:
                inputs.update(unpacker.unpack([pair]))
            except (WorkflowError, Unstorable):
                lost.append(pair[0])
        return inputs, lost

    def records(self, secrets: Secrets) -> Records:
        database = self._store.database
        records = read_records(database, self._number, Unpacker(database, self._number, Unchanged(secrets)))
        return repacked(records, database, self._number) if self._plan.get("language", 1) == 1 else records

    def restorer(self, secrets: Secrets) -> Restorer:
        return Restorer(self._store.database, self._number, secrets, SealedDigests(secrets).shortened)

    def texts(self, workflow: Workflow) -> Mapping[str, str]:
        """Its copy of its files, at the paths that they have for this workflow. Empty if it is lost."""
        try:
            return self._store.workflow(self.info.id, at=workflow.path).texts
        except Damaged:
            return {}
