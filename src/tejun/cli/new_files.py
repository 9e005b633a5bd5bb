"""Writes the files of a new project, for `init` and `import`."""

import os
from collections.abc import Iterable
from pathlib import Path

from tejun.language import WorkflowError


def refuse_existing(paths: Iterable[Path], hint: str) -> None:
    if taken := [str(path) for path in paths if os.path.lexists(path)]:
        verb = "exists" if len(taken) == 1 else "exist"
        raise WorkflowError(f"{', '.join(taken)} already {verb}, so nothing was written\nhint: {hint}")


def write_file(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb" if overwrite else "xb") as file:
            file.write(content)
    except FileExistsError as error:
        raise WorkflowError(f"cannot write {path}: the file {error.filename} is in the way") from None
    except OSError as error:
        raise WorkflowError(f"cannot write {path}: {error.strerror}") from None
