"""A copy of each workflow that has events waiting for a batch, so that they outlive its file."""

import json
from typing import NamedTuple

from tejun.language import Workflow
from tejun.storage.codec import decode, encode
from tejun.storage.database import Database
from tejun.storage.project.identity import Project
from tejun.storage.values import secret_inputs
from tejun.storage.values.source_secrets import SourceSecrets, SourceSpeller
from tejun.storage.values.workflow_copy import load_copy, texts_to_store
from tejun.tasks.masking import credentials
from tejun.tasks.masking.secrets import Secrets


class WaitingBatches(NamedTuple):
    """A trigger that has events waiting, and where its file last was. Format 1 kept no copy, and so no `file`."""

    workflow: str
    origin: str
    file: str | None


class BatchCopies:
    def __init__(self, database: Database, project: Project) -> None:
        self._database = database
        self._project = project

    def keep(self, workflow: Workflow, origin: str) -> None:
        secret_inputs.keep(self._database.directory, secret_inputs.BATCHES, credentials.written_in_files(workflow))
        secrets = SourceSecrets(workflow, Secrets.of(workflow))
        sources = json.dumps(encode(texts_to_store(workflow, self._database), secrets, salt=origin))
        place = self._database.portable(workflow.path), self._project.stored_root(workflow.path)
        sql = (
            "INSERT INTO batch_copies VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (workflow, origin) DO UPDATE"
            " SET file = ?3, project = ?4, sources = ?5 WHERE (file, project, sources) != (?3, ?4, ?5)"
        )
        self._database.query(sql, self._project.identity(workflow), origin, *place, sources)

    def waiting(self) -> list[WaitingBatches]:
        sql = (
            "SELECT workflow, origin, file, project FROM (SELECT DISTINCT workflow, origin FROM batched)"
            " LEFT JOIN batch_copies USING (workflow, origin)"
        )
        return [
            WaitingBatches(workflow, origin, file and self._project.locate(file, file, root))
            for workflow, origin, file, root in self._database.query(sql)
        ]

    def load(self, batches: WaitingBatches) -> Workflow:
        sql = "SELECT file, sources FROM batch_copies WHERE workflow = ? AND origin = ?"
        [(file, sources)] = self._database.query(sql, batches.workflow, batches.origin)
        speller = SourceSpeller(secret_inputs.read(self._database.directory, secret_inputs.BATCHES))
        return load_copy(decode(json.loads(sources), speller), file, batches.file or file, self._database)
