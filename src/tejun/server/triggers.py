"""What schedules and webhooks share: their names, their expressions, and the memory of what they have seen."""

import hashlib
import os
import time
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from tejun.control.runner import TaskRunner
from tejun.language import Schedule, Webhook, Workflow, evaluate, resolve, to_text
from tejun.storage.store import Store
from tejun.tasks.errors import PermanentError
from tejun.tasks.secrets import read_secret

REMEMBER_SECONDS = 30 * 24 * 3600

Rule = TypeVar("Rule", Schedule, Webhook)


class Trigger(NamedTuple, Generic[Rule]):
    """One entry of a workflow's `triggers`. `file` and `origin` identify it through edits and restarts."""

    file: str
    """As the journal stores it, so that the servers of two folders can share one."""
    origin: str
    rule: Rule
    runner: TaskRunner


def triggers_of(file: str, runner: TaskRunner) -> Iterator[Trigger[Any]]:
    repeats: Counter[str] = Counter()
    for rule in runner.definition.triggers:
        origin = f"cron:{rule.cron}" if isinstance(rule, Schedule) else f"webhook:{rule.webhook}"
        repeats[origin] += 1
        yield Trigger[Any](file, origin + f" #{repeats[origin]}" * (repeats[origin] > 1), rule, runner)


def value_of(value: Any, names: Mapping[str, Any], *, as_condition: bool = False) -> Any:
    """A part of a trigger with its expressions evaluated. Raises `ExpressionError`."""
    scope = ChainMap(dict(names), {"env": dict(os.environ)})
    return resolve(value, lambda expression: evaluate(expression, scope.__getitem__, as_condition=as_condition))


def secrets_of(workflow: Workflow) -> dict[str, str]:
    """Those of the workflow's secrets that are set."""
    found = {}
    for name in workflow.names_read("secrets"):
        try:
            if value := read_secret(name):
                found[name] = value
        except PermanentError:
            continue
    return found


def is_new(store: Store, trigger: Trigger[Any], key: Any) -> bool:
    """Whether the trigger meets `key` for the first time. Call it in the transaction that acts on the answer."""
    text = "\0".join([trigger.file, trigger.origin, to_text(key)])
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]
    with store.database.transaction() as connection:
        return connection.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (digest, time.time())).rowcount > 0


def forget_old_keys(store: Store, now: float) -> None:
    store.database.query("DELETE FROM seen WHERE time < ?", now - REMEMBER_SECONDS)
