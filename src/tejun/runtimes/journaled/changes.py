"""What has changed around a stored run since it started: its templates, its Python and its environment."""

import os
from collections.abc import Callable, Mapping
from functools import cache

from tejun.engine.plan import Plan
from tejun.language import Workflow
from tejun.storage.records import Records
from tejun.tasks.catalog import Catalog
from tejun.tasks.defining_files import sources_of


def edited_steps(
    records: Records, workflow: Workflow, catalog: Catalog, stored_texts: Callable[[], Mapping[str, str]]
) -> set[str]:
    """The steps that have run, and whose template or library is not what the run's copy holds."""
    stored_texts, edited = cache(stored_texts), set()
    owners = {id(step): file for file in workflow.files.values() for step in file.all_steps.values()}
    for name in {attempts[-1].step for attempts in records.values()}:
        step = workflow.find_step(name)
        if step and step.module and (task := catalog.find(step.module, file := owners[id(step)])):
            texts = sources_of(task.traits, step.inputs, file)
            if any(stored_texts().get(path, text) != text for path, text in texts.items()):
                edited.add(name)
    return edited


def python_warnings(plan: Plan) -> list[str]:
    changed = plan.versions[-1].python_changed_since(plan.versions[0])
    return [f"the run goes on under changed Python: {', '.join(changed)}; no finished step repeats"] if changed else []


def changed_env(plan: Plan) -> list[str]:
    """The names under `env` that have another value here than in the run."""
    names = sorted(plan.workflow.names_read("env"))
    return [name for name in names if name in os.environ and os.environ[name] != plan.facts.env.get(name)]
