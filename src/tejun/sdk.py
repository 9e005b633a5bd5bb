"""The public kit for plugins: tasks, connectors, model providers, triggers and signature schemes.

`sdk.pyi` lists its names.
"""

from .lazy_exports import lazy_exports

__getattr__, __all__ = lazy_exports(globals())


def __dir__() -> list[str]:
    return __all__
