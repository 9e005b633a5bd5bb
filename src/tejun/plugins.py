"""Finds a task, trigger kind, signature scheme or model provider by name: one of ours, or an installed plugin's."""

import importlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Registry(Generic[T]):
    """`built_in` maps each of our names to `module:attribute`. Plugins add theirs under the entry point `group`.

    Nothing is imported until it is asked for, and a plugin cannot replace a built-in name.
    """

    def __init__(self, group: str, built_in: Mapping[str, str]) -> None:
        self.group = group
        self.built_in = built_in

    def find(self, name: str) -> T | None:
        """Raises whatever importing a broken plugin raises."""
        found: T | None = None
        if name in self.built_in:
            module, _, attribute = self.built_in[name].partition(":")
            found = getattr(importlib.import_module(module), attribute)
        elif name in self._plugins:
            found = self._plugins[name].load()
        return found

    def names(self) -> list[str]:
        return list(self)

    def __iter__(self) -> Iterator[str]:
        """Built-in names come first, so `name in registry` finds one without looking for plugins."""
        yield from self.built_in
        yield from (name for name in self._plugins if name not in self.built_in)

    @cached_property
    def _plugins(self) -> dict[str, Any]:
        # Scanning the installed packages is slow, so a run that names only built-ins never does it.
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group=self.group)}
