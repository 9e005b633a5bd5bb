"""What has changed around a stored run since it started: its templates, its Python and its environment."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from tejun.engine.plan import Plan, Version
from tejun.language.loader import DICT_NAME
from tejun.storage.project.code_version import current_version
from tejun.storage.project.identity import Project
from tejun.storage.runs.records import Records
from tejun.tasks.catalog import Catalog
from tejun.tasks.defining_files import sources_of, with_defining_files


def edited_steps(
    records: Records, plan: Plan, catalog: Catalog, stored_texts: Callable[[], Mapping[str, str]]
) -> set[str]:
    """The steps that have run, and whose template or library is not what the run's copy holds."""
    workflow, stored_texts, edited = plan.workflow, cache(stored_texts), set()
    owners = {id(step): file for file in workflow.files.values() for step in file.all_steps.values()}
    for name in {attempts[-1].step for attempts in records.values()}:
        step = workflow.find_step(name)
        if step and step.module and (task := catalog.find(step.module, file := owners[id(step)])):
            texts = sources_of(task.traits, step.inputs, file, plan.inputs)
            if any(stored_texts().get(path, text) != text for path, text in texts.items()):
                edited.add(name)
    return edited


def under_todays_code(plan: Plan, catalog: Catalog, project: Project) -> Plan:
    """The plan with the files that define it now, and with this version noted. Format 1 noted none at the start."""
    version = current_version(plan.workflow, catalog, plan.tasks, project.root_of(plan.workflow.path))
    versions = plan.versions or (Version(None, {}),)
    workflow = with_defining_files(plan.workflow, catalog, plan.inputs)
    return plan._replace(workflow=workflow, versions=versions if version == versions[-1] else (*versions, version))


def code_warnings(plan: Plan) -> Iterator[str]:
    if changed := plan.versions[-1].python_changed_since(plan.versions[0]):
        yield f"the run goes on under changed Python: {', '.join(changed)}"
    if not (os.path.exists(path := plan.workflow.path) or os.path.basename(path) == DICT_NAME):
        yield f"{plan.workflow.source.name} is gone, so the run goes on from its own copy"


def changed_env(plan: Plan) -> list[str]:
    names = sorted(plan.workflow.names_read("env"))
    return [name for name in names if name in os.environ and os.environ[name] != plan.facts.env.get(name)]


def env_warnings(plan: Plan) -> Iterator[str]:
    advice = "to take the new one, resume with --new-env"
    for name in changed_env(plan):
        yield f"env.{name} has another value now, but the run keeps the one that it started with; {advice}"
