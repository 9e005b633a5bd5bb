"""Reads what the headers of a request or a reply declare about its body: its type, charset and compression."""

import gzip
import io
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress

MAX_LAYERS = 4

# A header that was sent twice arrives joined by a comma, so a comma ends a value too.
_PARAMETER = re.compile(r""";\s*([\w*-]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;,]*)""")


class BodyTooLarge(Exception):
    pass


class UnknownCompression(Exception):
    pass


class BrokenCompression(Exception):
    pass


def header_text(value: str) -> str:
    """Python reads a header as Latin-1, which HTTP once prescribed. Today, what goes beyond ASCII is mostly UTF-8."""
    with suppress(UnicodeError):
        return value.encode("latin-1").decode()
    return value


def media_type_of(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def charset_of(headers: Mapping[str, str]) -> str | None:
    parameters = _PARAMETER.findall(headers.get("content-type", "").lower())
    return next((value.strip("'\" \t") for name, value in parameters if name == "charset"), None) or None


def is_text(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type.endswith(("json", "xml"))


def read_within(stream: io.BufferedIOBase, max_bytes: int) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(1 << 16):
        buffer.write(chunk)
        if buffer.tell() > max_bytes:
            raise BodyTooLarge
    return buffer.getvalue()


def unpacked(body: bytes, headers: Mapping[str, str], max_bytes: int) -> bytes:
    """The body without the compression that `Content-Encoding` declares."""
    declared = headers.get("content-encoding", "")
    layers = [name for name in declared.lower().replace(",", " ").split() if name != "identity"]
    if not body:  # The reply to HEAD, and a 304, describe a body that they do not carry.
        return body
    if len(layers) > MAX_LAYERS or not {"gzip", "x-gzip", "deflate"}.issuperset(layers):
        raise UnknownCompression(f'its Content-Encoding is "{declared}", and only gzip and deflate can be unpacked')
    try:
        for layer in reversed(layers):
            if layer == "deflate":
                body = _inflated(body, max_bytes)
            else:
                body = read_within(gzip.GzipFile(fileobj=io.BytesIO(body)), max_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise BrokenCompression(f"it is not the {declared} that it declares ({error})") from None
    return body


def _inflated(body: bytes, max_bytes: int) -> bytes:
    # RFC 9110 notes that some senders leave out zlib's header: two bytes that name the method, and a multiple of 31.
    has_header = len(body) > 1 and body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    inflated = stream.decompress(body, max_bytes + 1)
    if len(inflated) > max_bytes:
        raise BodyTooLarge
    if not stream.eof or stream.unused_data:
        raise EOFError("the data does not end where the body does")
    return inflated
