"""Takes hold of a run, so that no other process writes to it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tejun.engine.plan import Plan
from tejun.tasks.secrets import Secrets

from .database import Database
from .journal import Journal
from .locks import Holder


def start(database: Database, plan: Plan, secrets: Secrets, origin: str, holder: Holder | None) -> Journal:
    with holding(database, plan.facts.id, secrets, holder) as (journal, connection):
        file, packed = database.portable(plan.workflow.path), journal.pack_plan(plan)
        row = plan.facts.id, plan.workflow.name, file, journal.holder.name, origin, time.time(), packed
        columns = "id, name, file, holder, origin, started, plan, status"
        sql = f"INSERT INTO runs ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, 'running')"
        journal.run = connection.execute(sql, row).lastrowid or 0
        journal.packer.write_blobs(connection, journal.run)
    return journal


@contextmanager
def holding(
    database: Database, run_id: str, secrets: Secrets, holder: Holder | None
) -> Iterator[tuple[Journal, sqlite3.Connection]]:
    journal = None
    try:
        with database.transaction() as connection:
            journal = Journal(database, run_id, secrets, holder)
            yield journal, connection
    except BaseException:
        if journal:
            journal.release()
        raise
