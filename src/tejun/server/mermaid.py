"""Where the browser gets Mermaid from: a local copy if one is named, else a CDN that must send exactly this file."""

import os

from tejun.language import WorkflowError

VERSION = "11.17.2"
CDN_URL = f"https://cdn.jsdelivr.net/npm/mermaid@{VERSION}/dist/mermaid.min.js"
INTEGRITY = "sha384-EOXBFmc3gx5mb+vn0vPvvGqACToJD24hhacX5Yx+8NUUQrHIle/Qi5Bg9o3zKwW2"


def local_copy() -> str | None:
    path = os.environ.get("TEJUN_MERMAID")
    if path and not os.path.isfile(path):
        raise WorkflowError(f"TEJUN_MERMAID names {path}, which is not a file; point it at mermaid.min.js")
    return os.path.abspath(path) if path else None
