"""Where the browser gets Mermaid from: a local copy if there is one, else a CDN that must send exactly this file."""

import base64
import hashlib
import os
import urllib.request
from http.client import HTTPException
from typing import NamedTuple

from tejun.language import WorkflowError

VERSION = "11.17.2"
CDN_URL = f"https://cdn.jsdelivr.net/npm/mermaid@{VERSION}/dist/mermaid.min.js"
INTEGRITY = "sha384-EOXBFmc3gx5mb+vn0vPvvGqACToJD24hhacX5Yx+8NUUQrHIle/Qi5Bg9o3zKwW2"

_MAX_BYTES = 20_000_000
_TIMEOUT_SECONDS = 30


class MermaidCopy(NamedTuple):
    """Without a `path` it is the CDN's. One that `TEJUN_MERMAID` names may be any version, so has no `integrity`."""

    path: str | None
    integrity: str


def find_copy(journal_directory: str) -> MermaidCopy:
    if named := os.environ.get("TEJUN_MERMAID"):
        return MermaidCopy(os.path.abspath(named), "")
    fetched = _fetched_path(journal_directory)
    return MermaidCopy(fetched if os.path.isfile(fetched) else None, INTEGRITY)


def check_setting() -> None:
    path = os.environ.get("TEJUN_MERMAID")
    if path and not os.path.isfile(path):
        raise WorkflowError(f"TEJUN_MERMAID names {path}, which is not a file; point it at mermaid.min.js")


def fetch(source: str, journal_directory: str) -> str:
    """Keep the script from an address or a file beside the journal, if it is the pinned one. Returns its path."""
    script = _read(source)
    if f"sha384-{base64.b64encode(hashlib.sha384(script).digest()).decode()}" != INTEGRITY:
        raise WorkflowError(
            f"that is not mermaid.min.js of Mermaid {VERSION}: its hash differs, so it was not saved\n"
            f"hint: the right file is {CDN_URL}"
        )
    path = _fetched_path(journal_directory)
    try:
        with open(partial := f"{path}.{os.getpid()}", "wb") as file:
            file.write(script)
        os.replace(partial, path)
    except OSError as error:
        raise WorkflowError(f"cannot write {path}: {error.strerror}") from None
    return path


def _read(source: str) -> bytes:
    try:
        is_url = source.lower().startswith(("http://", "https://"))
        with urllib.request.urlopen(source, timeout=_TIMEOUT_SECONDS) if is_url else open(source, "rb") as stream:
            return bytes(stream.read(_MAX_BYTES))
    except (OSError, ValueError, HTTPException) as error:
        raise WorkflowError(
            f"cannot get Mermaid: {getattr(error, 'reason', error)}\n"
            f"hint: save {CDN_URL} on a machine that can, and run `tejun mermaid FILE` here, or give a mirror's address"
        ) from None


def _fetched_path(journal_directory: str) -> str:
    return os.path.join(journal_directory, f"mermaid-{VERSION}.min.js")
