"""What a kind of trigger declares, and the index of the kinds."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from tejun.plugins import Registry

from .diagnostics import Diagnostic
from .document import Node
from .keys import Key

if TYPE_CHECKING:
    from .model import Workflow

TRIGGERS: "Registry[type[Trigger]]" = Registry(
    "tejun.triggers",
    {
        "cron": "tejun.triggers.cron:Cron",
        "webhook": "tejun.triggers.webhook:Webhook",
    },
)


class Trigger:
    """One entry of a workflow's `triggers`. A subclass is a kind of trigger, and `trigger[key]` is a key's value.

    Every command that loads the workflow imports the subclass, so import optional libraries on first use.
    """

    keys: ClassVar[Mapping[str, Key]]
    """Its keys. The one that has the kind's name marks an entry as this kind. Every kind also takes `inputs`."""
    secret_keys: ClassVar[tuple[str, ...]] = ()
    """The keys whose value is a secret, to be written as `${secrets.NAME}`."""
    fields: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The fields of those readable names that have fixed ones, so that `check` can catch a misspelt field."""
    driver: ClassVar[type]
    """The subclass of `Driver` that starts its runs under `tejun serve`."""

    def __init__(self, kind: str, node: Node, values: Mapping[str, Any]) -> None:
        self.kind = kind
        self.node = node
        self.values = values
        self.inputs: dict[str, Any] = values["inputs"] or {}

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    @classmethod
    def all_keys(cls) -> dict[str, Key]:
        return {**cls.keys, "inputs": Key("values", "The run's inputs.")}

    @property
    def name(self) -> str:
        """Tells it from the others of its kind. What it has stored stays its own for as long as this is the same."""
        return str(self[self.kind])

    @property
    def label(self) -> str:
        """How the page and `--dry-run` show it."""
        return f"{self.kind} {self.name}"

    def readable(self, key: str) -> tuple[str, ...]:
        """The names that the expressions under `key` can read, besides `env`."""
        return ("secrets",) if key in self.secret_keys else ()

    def check(self, workflow: "Workflow") -> Iterable[Diagnostic]:
        """The kind's own findings. An error among them keeps the file from being served."""
        return ()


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
