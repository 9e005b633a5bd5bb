"""Stops a run at a chosen write to its journal, as a killed process would, and resumes it."""

from collections import Counter

from tejun import Store, TaskRunner


class Crash(BaseException):
    pass


class CrashingStore(Store):
    """A real journal that takes `writes` transactions, and none after."""

    def __init__(self, directory, writes):
        super().__init__(directory)
        self.writes_left = writes
        real = self.database.transaction

        def transaction(**options):
            if not self.database._connection().in_transaction:
                self.writes_left -= 1
            if self.writes_left < 0:
                raise Crash
            return real(**options)

        self.database.transaction = transaction


def after_each_crash(workflow, inputs, directory, tasks):
    """For each journal write in turn: the result of crashing there and resuming."""
    for writes in range(1, 10_000):
        try:
            TaskRunner(workflow, store=CrashingStore(directory, writes), tasks=tasks).run(inputs)
            return
        except Crash:
            pass
        store = Store(directory)
        [run] = store.runs(1)
        assert run.status == "interrupted"
        finished = {each.path for each in store.attempts(run.id) if each.status == "succeeded"}
        started = Counter()

        def count(event, started=started):
            started[event.path] += event.kind == "attempt_started"

        result = TaskRunner(workflow, store=store, tasks=tasks, on_event=count).resume(run.id)
        assert not [path for path in finished if started[path]], "a finished step ran again"
        yield result
