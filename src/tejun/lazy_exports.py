"""Imports each public name on first use, so that a small run pays for little.

The names are listed once, as the imports of the module's `.pyi` stub, where type checkers and editors read them too.
"""

import ast
import importlib
from collections.abc import Callable
from typing import Any


def lazy_exports(namespace: dict[str, Any]) -> tuple[Callable[[str], object], list[str]]:
    """Given a module's `globals()`, return its `__getattr__` and the names that its stub imports."""
    with open(namespace["__file__"].removesuffix(".py") + ".pyi", "rb") as stub:
        imports = [node for node in ast.parse(stub.read()).body if isinstance(node, ast.ImportFrom)]
    modules = {alias.name: str(node.module) for node in imports for alias in node.names}

    def load(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        namespace[name] = getattr(importlib.import_module(modules[name]), name)
        return namespace[name]

    return load, sorted(modules)
