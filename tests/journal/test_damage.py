"""A write that fails loses nothing, and a journal that has lost something says what."""

import errno
import itertools
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from tejun import ServiceRegistry, Store, StoreError, TaskRunner

FLOW = {
    "steps": [
        {"id": "fetch", "module": "work", "cache": True, "inputs": {"name": "f"}, "outputs": {"text": "fetched"}},
        {
            "id": "each",
            "foreach": ["a", "b", "c"],
            "module": "work",
            "inputs": {"name": "${item}"},
            "outputs": {"text": "texts"},
        },
        {"id": "send", "module": "work", "idempotent": False, "inputs": {"name": "s"}, "outputs": {"text": "sent"}},
    ],
    "outputs": {"all": "${[fetched, texts, sent]}"},
}
OUTPUTS = {"all": ["f" * 600, ["a" * 600, "b" * 600, "c" * 600], "s" * 600]}


class FullDisk(Store):
    """A real journal whose commits fail, if their number is among `failing`."""

    def __init__(self, directory, failing):
        super().__init__(directory)
        self.commits = 0
        real = self.database.transaction

        @contextmanager
        def transaction(**options):
            is_outermost = not self.database._connection().in_transaction
            with real(**options) as connection:
                yield connection
                self.commits += is_outermost
                if is_outermost and self.commits in failing:
                    raise OSError(errno.ENOSPC, "No space left on device")

        self.database.transaction = transaction


def runner(store, done):
    def work(name, ctx):
        ctx.log(name)
        done[name] += 1
        return {"text": name * 600}

    registry = ServiceRegistry()
    registry.register_module("work", work)
    return TaskRunner(FLOW, registry, store=store)


@pytest.mark.parametrize("lasting", [1, 1000], ids=["once", "from then on"])
def test_a_run_goes_on_whichever_write_fails(folder, lasting):
    for first in itertools.count(2):  # The first write stores the run.
        full, done = FullDisk(f"journal-{first}", range(first, first + lasting)), Counter()
        try:
            runner(full, done).run()
        except StoreError as error:
            assert "free some space, then resume" in str(error)  # noqa: PT017
        if full.commits < first:
            break
        store = Store(full.directory)
        assert "missing" not in str(store.attempts("last"))
        finished = {each.inputs["name"] for each in store.attempts("last") if each.status == "succeeded"}
        may_have_sent = any(each.status == "running" for each in store.attempts("last", "send"))
        is_over = store.info("last").status == "succeeded"
        result = store.result("last") if is_over else runner(store, done).resume("last")
        if may_have_sent:
            assert (lasting, result.error.type) == (1000, "UnknownOutcome")
        else:
            assert result.outputs == OUTPUTS, (first, result.error)
            assert [step.status for step in store.result("last").steps] == ["succeeded"] * 3
        assert all(done[name] == 1 for name in finished)
        assert done["s"] <= 1
    assert first > 10


def spoil(sql):
    with closing(sqlite3.connect(".tejun/journal.db", isolation_level=None)) as journal:
        assert journal.execute(sql).rowcount


@pytest.fixture
def parked(folder, tejun):
    folder.write(
        "flow.yaml",
        f"""
        description: {"Long enough to be a blob. " * 30}
        defaults: {{idempotent: true}}
        steps:
          - {{id: count, module: shell, inputs: {{script: echo ran >> log; seq 1000 1200}}, outputs: {{stdout: text}}}}
          - {{id: review, module: approval}}
        outputs: {{size: "${{len(text)}}"}}
        """,
    )
    tejun("run", "flow.yaml")


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM blobs",
        "UPDATE blobs SET content = substr(content, 1, 99)",
        "UPDATE blobs SET content = replace(content, '1100', '')",
        "UPDATE blobs SET content = CAST(x'fffe' AS TEXT)",
    ],
)
def test_a_lost_result_is_named_and_made_again(folder, tejun, parked, damage):
    spoil(f"{damage} WHERE content LIKE '\"1000%'")
    assert "<missing from the journal>" in tejun("show", "last").stdout
    done = tejun("approve", "last")
    assert 'the journal has lost the result of "count"' in done.stderr
    assert (done.returncode, done.stdout) == (0, "size: 1004\n")
    assert (folder / "log").read_text().split() == ["ran", "ran"]
    assert "missing" not in tejun("show", "last").stdout


def test_a_run_that_has_lost_its_copy_of_the_workflow_resumes_from_the_file(tejun, parked):
    spoil("DELETE FROM blobs WHERE content LIKE '%description%'")
    assert "has lost this run's inputs or its copy of the workflow" in tejun("cancel", "last").stderr
    tejun("resume", "last")
    assert tejun("approve", "last").returncode == 0


def test_an_emptied_journal_says_so_and_starts_anew(folder, tejun, parked):
    folder.write(".tejun/journal.db", "")
    assert "was emptied" in tejun("resume", "last").stderr
    assert "was emptied" in tejun("run", "flow.yaml").stderr
    assert tejun("approve", "last").returncode == 0


def test_a_folder_that_cannot_be_made_is_not_taken_for_a_full_disk(tmp_path):
    (tmp_path / "workspace").write_text("a file, where the journal's folder should be")
    runner = TaskRunner({"steps": [{"id": "a", "module": "set"}]}, store=tmp_path / "workspace")
    with pytest.raises(StoreError, match="check that its folder can be written to"):
        runner.run()
