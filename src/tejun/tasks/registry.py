"""Tasks by name."""

import importlib
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar, overload

from tejun.language import suggest

Target = Callable[..., Any]
F = TypeVar("F", bound=Target)

BUILT_IN = {
    "set": "builtin.basic:set_values",
    "log": "builtin.basic:log",
    "fail": "builtin.basic:fail",
    "sleep": "builtin.basic:sleep",
    "shell": "builtin.shell:shell",
    "python": "builtin.python:python",
    "javascript": "builtin.javascript:javascript",
    "http": "builtin.http:http",
    "sql": "builtin.sql:sql",
    "file.read": "builtin.files:read",
    "file.write": "builtin.files:write",
    "template": "builtin.template:template",
    "merge": "builtin.merge:merge",
    "items.set": "builtin.items:set_fields",
    "items.route": "builtin.items:route",
    "items.split": "builtin.items:split",
    "items.aggregate": "builtin.items:aggregate",
    "items.sort": "builtin.items:sort",
    "items.collect": "builtin.items:collect",
    "items.remember": "builtin.items:remember",
    "items.inherit": "builtin.items:inherit",
    "items.forget": "builtin.items:forget",
    "llm": "builtin.llm:llm",
    "image": "builtin.image:image",
    "line.push": "connectors.line:push",
    "line.content": "connectors.line:content",
    "hatena.publish": "connectors.hatena:publish",
    "hatena.upload": "connectors.hatena:upload",
    "approval": "tasks.approval:approval",
}
ENTRY_POINT_GROUP = "tejun.tasks"

collecting: ContextVar[tuple[str, dict[str, Target]] | None] = ContextVar("collecting", default=None)
"""While a tasks file is being imported: its module's name, and the tasks registered so far."""


class ServiceRegistry:
    """Maps names to task classes and functions. Every registry also knows the built-in tasks and plugins."""

    def __init__(self) -> None:
        self._modules: dict[str, Target] = {}

    def register_module(self, name: str, module_class: Target) -> None:
        """Register a class with an `execute` method, or a function. A later one replaces an earlier."""
        if not callable(module_class) or (isinstance(module_class, type) and not hasattr(module_class, "execute")):
            raise TypeError(f'the task "{name}" must be a function, or a class with execute(self, inputs)')
        if self is service_registry and (importing := collecting.get()):
            importing[1][name] = module_class
            # What a tasks file defines belongs to the workflows that name it, so two files may share a name.
            if getattr(module_class, "__module__", None) == importing[0]:
                return
        self._modules[name] = module_class

    def get_module(self, name: str) -> Target:
        """The class or function registered under `name`. Raises `ValueError` if there is none."""
        found = self.find_module(name)
        if found is None:
            raise ValueError(f"Module '{name}' not found; {suggest(name, self.list_modules(), 'tasks')}")
        return found

    def find_module(self, name: str) -> Target | None:
        """Like `get_module`, but None if there is none."""
        if self is service_registry and (importing := collecting.get()) and name in importing[1]:
            return importing[1][name]
        if name in self._modules:
            return self._modules[name]
        if name in BUILT_IN:
            module, _, attribute = BUILT_IN[name].partition(":")
            return getattr(importlib.import_module(f"tejun.{module}"), attribute)  # type: ignore[no-any-return]
        plugin = _plugins().get(name)
        return plugin and plugin.load()

    def list_modules(self) -> list[str]:
        """The name of every task, the built-in ones and plugins included."""
        return list(dict.fromkeys([*self._modules, *BUILT_IN, *_plugins()]))


service_registry = ServiceRegistry()


@overload
def task(name: F, /) -> F: ...
@overload
def task(name: str | None = None, *, registry: ServiceRegistry | None = None) -> Callable[[F], F]: ...
def task(name: Any = None, *, registry: ServiceRegistry | None = None) -> Any:
    """Register a function or class as a task, under `name` or its own. It stays an ordinary function."""

    def register(target: F) -> F:
        (registry or service_registry).register_module(name if isinstance(name, str) else target.__name__, target)
        return target

    return register(name) if callable(name) else register


@cache
def _plugins() -> dict[str, Any]:
    # Scanning takes a third as long as a whole small run, so it is the last place we look, and we look once.
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}
