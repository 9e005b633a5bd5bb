"""The `file.read` and `file.write` tasks."""

import codecs
import json
import os
import re
import stat
from pathlib import Path
from typing import Any, Literal, TypedDict

from tejun.language import WorkflowError, parse_data, to_json, to_text
from tejun.language.yaml_writer import to_yaml
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError
from tejun.tasks.traits import builtin_traits

from .inputs import data_path
from .tables import format_csv, parse_csv

MAX_BYTES = 100_000_000
MAX_YAML_CHARACTERS = 10_000_000  # parsing takes some fifty times the size in memory

Format = Literal["text", "json", "yaml", "csv", "bytes"]

_FORMATS: dict[str, Format] = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".csv": "csv", ".tsv": "csv"}
_BINARY = {".gif", ".gz", ".jpeg", ".jpg", ".mp3", ".mp4", ".pdf", ".png", ".wav", ".webp", ".zip"}
_BYTE_ORDER_MARKS = [((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"), ((codecs.BOM_LE, codecs.BOM_BE), "utf-16")]
_FENCED = re.compile(r"```\w*\n(.*\n)```\s*", re.DOTALL)  # as a model writes data


class ReadOutputs(TypedDict):
    content: Any


class WriteOutputs(TypedDict):
    path: str


@builtin_traits(idempotent=True, paths="path")
def read(
    path: str,
    ctx: Context,
    *,
    format: Format | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_line: int | None = None,
) -> ReadOutputs:
    """Read a file and return its `content`.

    Without `format` the suffix decides, and an unknown one means text. CSV gives a list of maps from
    column name to text; its `separator` and `header_line` are found unless you give them. Text is UTF-8, or
    UTF-16 with a byte-order mark, unless `encoding` names another.

    Safe to retry. A missing file is a `FileNotFoundError`; one that cannot be parsed is never retried.
    """
    file = data_path(ctx, path)
    suffix = file.suffix.lower()
    format = format or _FORMATS.get(suffix, "bytes" if suffix in _BINARY else "text")
    if format != "bytes" and suffix in (".xlsx", ".xls", ".ods"):
        raise PermanentError(f"{path} is a workbook; save its sheet as CSV, or use `format: bytes`")
    if format == "bytes":
        return {"content": _read_bytes(file, path)}
    text = read_text(file, path, encoding)
    if format == "text":
        return {"content": text}
    if fenced := _FENCED.fullmatch(text):
        text = "\n" + fenced[1]  # Lines keep their numbers.
    if format == "csv":
        if header_line is not None and header_line < 1:
            raise PermanentError(f"`header_line` counts from 1, so it cannot be {header_line}")
        return {"content": parse_csv(text, path, ctx.log, _separator(separator), header_line)}
    if format == "yaml" and len(text) > MAX_YAML_CHARACTERS:
        raise PermanentError(f"{path} is past YAML's limit of {MAX_YAML_CHARACTERS:,} characters; use JSON")
    try:
        return {"content": parse_data(text, format, path)}
    except WorkflowError as error:
        raise PermanentError(str(error)) from None


@builtin_traits(idempotent=True, paths="path")
def write(
    path: str,
    content: Any,
    ctx: Context,
    *,
    format: Format | None = None,
    encoding: str = "utf-8",
    separator: str | None = None,
) -> WriteOutputs:
    """Write `content` to a file, creating its folders, and return its absolute `path`.

    Without `format`, text and bytes are written as they are, and other values as the suffix says. CSV takes
    a list of maps or of lists, and keeps text that looks like a formula from being one. Its `separator`
    is a comma, or a tab for `.tsv`.

    Safe to retry: the file appears whole or not at all. An existing file is replaced, and keeps its mode.
    """
    file = data_path(ctx, path)
    if path.endswith(("/", os.sep)) or (file.exists() and not file.is_file()):
        raise PermanentError(f"cannot write {path}: it is a folder or a device, not a file")
    data = _serialised(content, format, file.suffix.lower(), _separator(separator))
    try:
        _replace(ctx, file.resolve(), data if isinstance(data, bytes) else _encoded(data, encoding))
    except (FileExistsError, NotADirectoryError):
        raise PermanentError(f"cannot write {path}: one of its folders is a file") from None
    except OSError as error:
        raise PermanentError(f"cannot write {path}: {error.strerror}") from None
    return {"path": os.path.abspath(file)}


def read_text(file: Path, name: str, encoding: str | None = None) -> str:
    """A file's text, without a byte-order mark and with plain newlines."""
    data = _read_bytes(file, name)
    encoding = encoding or next((marked for mark, marked in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise _unknown_encoding(encoding) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PermanentError(
            f"{name}:{line}: this is not {encoding} text; name its `encoding` (Excel saves cp932 in Japan "
            "and cp1252 in western Europe), or use `format: bytes`"
        ) from None
    if "\0" in text[:2]:  # UTF-16 without its mark can pass for UTF-8, with a NUL beside each letter.
        raise PermanentError(f"{name}:1: this is not {encoding} text; name its `encoding`, such as utf-16-le")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(file: Path, name: str) -> bytes:
    if not file.exists():
        raise FileNotFoundError(f"there is no file at {file}")
    if not file.is_file():
        raise PermanentError(f"cannot read {name}: it is a folder or a device, not a file")
    if file.stat().st_size > MAX_BYTES:
        raise PermanentError(f"{name} is larger than the limit of {MAX_BYTES / 1e6:g} MB")
    return file.read_bytes()


def _separator(given: str | None) -> str | None:
    if given is not None and (len(given) != 1 or given in '"\r\n'):
        raise PermanentError(f'`separator` is one character, such as ";" or "\\t" in double quotes, not {given!r}')
    return given


def _unknown_encoding(encoding: str) -> PermanentError:
    return PermanentError(f'no encoding is named "{encoding}"; usual ones are utf-8, utf-16, cp932 and cp1252')


def _serialised(content: Any, format: Format | None, suffix: str, separator: str | None) -> str | bytes:
    if isinstance(content, bytes) and format in (None, "bytes", "text"):
        return content
    if format is None and not isinstance(content, str):
        format = _FORMATS.get(suffix)
    match format:
        case "bytes":
            raise PermanentError("`format: bytes` needs bytes as `content`; leave `format` out to write text")
        case "json":
            return to_json(content, indent=2) + "\n"
        case "yaml":
            return to_yaml(json.loads(to_json(content)), width=0)
        case "csv":
            return format_csv(content, separator or ("\t" if suffix == ".tsv" else ","))
        case _:
            return to_text(content)


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except LookupError:
        raise _unknown_encoding(encoding) from None
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise PermanentError(f"{text[error.start]!r} on line {line} cannot be written in {encoding}") from None


def _replace(ctx: Context, file: Path, data: bytes) -> None:
    mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else None
    # Renaming needs only the folder's permission, and would go straight past a read-only file's.
    if mode is not None and not os.access(file, os.W_OK):
        raise PermanentError(f"cannot write {file}: it is read-only")
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".tejun-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if mode is not None:
            draft.chmod(mode)
        ctx.raise_if_cancelled()
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
