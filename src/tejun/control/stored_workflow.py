"""Finds the workflow with which a stored run goes on: its file, wherever that is today, or the run's own copy."""

import os

from tejun.language import Workflow
from tejun.language.loader import DICT_NAME
from tejun.storage.store import RunInfo, Store
from tejun.tasks.loading import declared_id
from tejun.tasks.sources import is_file


def file_of(run: RunInfo, store: Store) -> str | None:
    """The run's file as it is now. One that has an `id` is found after it was renamed or moved."""
    if os.path.basename(run.file) == DICT_NAME:
        return None
    has_id = "." not in run.workflow
    if os.path.isfile(run.file) and not (has_id and declared_id(run.file) not in ("", run.workflow)):
        return run.file
    if not has_id:
        return None
    from tejun.check.identity import files_with_id

    for folder in dict.fromkeys([store.project.folder, store.project.root_of(store.project.folder)]):
        if len(found := files_with_id(run.workflow, folder)) == 1:
            return found[0]
    return None


def copy_of(run: RunInfo, store: Store) -> Workflow:
    """The run's copy. Python is not a part of it, so it follows a file that was moved along with its tasks."""
    copy = store.workflow(run.id)
    tasks = (file.resolve(source) for file in copy.files.values() for source in file.tasks if is_file(source))
    if all(map(os.path.exists, tasks)) or not (moved := file_of(run, store)):
        return copy
    return store.workflow(run.id, at=moved)
