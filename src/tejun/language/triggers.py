"""The index of the kinds of trigger, and how an entry of `triggers` finds its kind."""

from collections.abc import Collection

from tejun.plugins import Registry

from .diagnostics import Diagnostic
from .document import Node
from .model import Trigger

TRIGGERS: Registry[type[Trigger]] = Registry(
    "tejun.triggers",
    {
        "cron": "tejun.triggers.cron:Cron",
        "webhook": "tejun.triggers.webhook:Webhook",
    },
)


def find_kind(name: str) -> type[Trigger]:
    """Raises whatever importing a broken plugin raises."""
    kind = TRIGGERS.find(name)
    if not (isinstance(kind, type) and issubclass(kind, Trigger)):
        raise TypeError(f'the entry point "{name}" is not a subclass of Trigger')
    return kind


def kind_of(keys: Collection[str]) -> str | None:
    """Which of an entry's keys names its kind. One kind may take another's name as a setting, such as `cron`."""
    for name in TRIGGERS.built_in:  # Looking for plugins is slow, so first try without.
        if name in keys and find_kind(name).all_keys().keys() >= set(keys):
            return name
    names = [name for name in keys if name in TRIGGERS]
    return max(names, key=lambda name: len(find_kind(name).all_keys().keys() & names), default=None)


def broken_plugin(trigger: Node, error: Exception) -> Diagnostic:
    message = f"a plugin that this trigger needs has failed: {type(error).__name__}: {error}"
    return Diagnostic(trigger.at, "broken-plugin", message, "upgrade or reinstall the plugin's package")
