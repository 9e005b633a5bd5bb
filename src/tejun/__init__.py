"""tejun: a YAML/JSON workflow engine for AI pipelines. `__init__.pyi` lists the public names."""

from .lazy_exports import lazy_exports

__version__ = "0.1.0"

__getattr__, _names = lazy_exports(globals())
__all__ = [name for name in _names if not name.startswith("Temporal")]  # `import *` must work without the extras.


def __dir__() -> list[str]:
    return [*_names, "__version__"]
