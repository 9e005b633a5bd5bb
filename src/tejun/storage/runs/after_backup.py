"""A run that was unfinished in a backup may have gone on afterwards, and the restored journal knows nothing of that.

So each of its new attempts that is not safe to repeat has an unknown outcome from the start, until a person says
that the run never got that far.
"""

from tejun.storage.database import Database


class RestoredRun:
    def __init__(self, database: Database, run: int) -> None:
        self._database = database
        self._run = run
        [[time]] = database.query("SELECT backed_up FROM runs WHERE number = ?", run)
        self.backed_up: float | None = time
        """When the backup was taken. None if nothing is in doubt."""

    def is_in_doubt(self, path: str) -> bool:
        """Whether a person has yet to be asked about the attempt at this path."""
        asked = "SELECT 1 FROM attempts WHERE run = ? AND path = ? AND started > ?"
        return self.backed_up is not None and not self._database.query(asked, self._run, path, self.backed_up)

    def clear(self) -> None:
        if self.backed_up is not None:
            self._database.query("UPDATE runs SET backed_up = NULL WHERE number = ?", self._run)
            self.backed_up = None


def mark_latest_run(database: Database, backed_up: float) -> None:
    """Call it in the transaction that starts a run for events which were waiting in the backup."""
    database.query("UPDATE runs SET backed_up = ? WHERE number = (SELECT max(number) FROM runs)", backed_up)
