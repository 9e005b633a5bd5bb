"""The `http` task."""

import re
from collections.abc import Mapping
from json import dumps, loads
from typing import Any, TypedDict
from urllib.parse import quote, urlencode

from tejun.language import to_json, to_text
from tejun.net import charsets
from tejun.net.client import send
from tejun.net.content import charset_of, is_text
from tejun.net.messages import HttpError, Response, status_error
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError
from tejun.tasks.traits import builtin_traits

from .inputs import check_encoding, encoding_inputs, one_of


class HttpOutputs(TypedDict):
    status: int
    headers: dict[str, str]
    header_lists: dict[str, list[str]]
    text: str
    json: Any
    data: bytes | None


def _method(inputs: Mapping[str, Any]) -> str:
    has_body = any(inputs.get(name) is not None for name in ("json", "form", "body"))
    return str(inputs.get("method") or ("POST" if has_body else "GET")).upper()


def _has_key(inputs: Mapping[str, Any]) -> bool:
    headers = inputs.get("headers")
    return bool(headers) and any(
        str(name).lower() == "idempotency-key" and value is not None and str(value).strip()
        for name, value in (headers.items() if isinstance(headers, Mapping) else ())
    )


def _is_idempotent(inputs: Mapping[str, Any]) -> bool:
    return _method(inputs) in ("GET", "HEAD", "OPTIONS", "PUT", "DELETE") or _has_key(inputs)


def _writes(inputs: Mapping[str, Any]) -> bool:
    """A plain POST may be a search, so its step can say that it is safe, and be cached."""
    method = _method(inputs)
    return method in ("PUT", "PATCH", "DELETE") or (method == "POST" and _has_key(inputs))


@builtin_traits(idempotent=_is_idempotent, writes=_writes, as_text=("headers", "query", "form"), urls="url")
def http(
    url: str,
    ctx: Context,
    *,
    method: str | None = None,
    headers: dict[str, Any] | None = None,
    query: dict[str, Any] | None = None,
    json: Any = None,
    form: dict[str, Any] | None = None,
    body: Any = None,
    check: bool = True,
    encoding: str | None = None,
) -> HttpOutputs:
    """Send an HTTP request and return the reply's `status`, `headers`, `text` and `json`.

    The request carries `json`, a `form` or a `body` of text or bytes; `method` is POST with one of these
    and GET without. Nulls in `headers`, `query` and `form` are left out. The reply's `json` is null unless
    it is JSON, and `data` holds its bytes when `text` does not hold them whole. `encoding` names the charset
    of a reply that declares none, or a wrong one; without it, text that does not decode fails the step.
    `header_lists` has each header's values as a list.

    A status from 400 fails the step unless `check` is false. After 408, 429, a 503 with `Retry-After` or a
    failure to connect, nothing took effect and any step may retry; other 4xx are never retried. After
    another 5xx or a lost reply, the server may have acted.
    """
    one_of(json=json, form=form, body=body, optional=True)
    check_encoding(encoding)
    own_headers = {name.lower(): to_text(value) for name, value in (headers or {}).items() if value is not None}
    with encoding_inputs():
        content, content_headers = _content(json, form, body, charset_of(own_headers))
        method = method or ("GET" if content is None else "POST")
        response = send(ctx, method, _with_query(url, query or {}), headers=content_headers | own_headers, body=content)
    if check and response.status >= 400:
        raise status_error(response)
    if not encoding and response.status < 400 and _is_garbled(response):
        raise (PermanentError if method.upper() == "GET" else HttpError)(
            f"{response.request} answered {response.status}, but not in {_known_charset(response) or 'UTF-8'}; "
            "name the reply's `encoding`, such as shift_jis or windows-1252"
        )
    return _outputs(ctx, response, encoding)


def _content(
    json: Any, form: Mapping[str, Any] | None, body: Any, charset: str | None
) -> tuple[bytes | None, dict[str, str]]:
    """The body, in the charset that the step's own `Content-Type` declares, and the type to give it otherwise."""
    codec = charsets.codec_for(charset) if charset and charsets.is_charset(charset) else "utf-8"
    if json is not None:
        # JSON can escape what a charset cannot hold, such as an unpaired surrogate in UTF-8.
        text = to_json(json)
        if codec != "utf-8":
            text = re.sub(r"[^\x00-\x7f]+", lambda found: dumps(found[0])[1:-1], text)
        return text.encode(codec, "backslashreplace"), {"content-type": "application/json"}
    if form is not None:
        return _url_encoded(form, codec).encode(), {"content-type": "application/x-www-form-urlencoded"}
    if isinstance(body, bytes):
        return body, {"content-type": "application/octet-stream"}
    if isinstance(body, dict | list):
        raise PermanentError("`body` takes text or bytes; send a map or a list as `json` or `form`")
    if body is not None:
        return to_text(body).encode(codec), {"content-type": "text/plain; charset=utf-8"}
    return None, {}


def _url_encoded(fields: Mapping[str, Any], codec: str = "utf-8") -> str:
    pairs = [
        (name, to_text(element))
        for name, value in fields.items()
        for element in (value if isinstance(value, list) else [value])
        if element is not None
    ]
    return urlencode(pairs, quote_via=quote, encoding=codec, errors="strict")


def _with_query(url: str, query: Mapping[str, Any]) -> str:
    if not (encoded := _url_encoded(query)):
        return url
    address = url.strip().partition("#")[0]
    return f"{address}{'&' if '?' in address else '?'}{encoded}"


def _known_charset(response: Response) -> str | None:
    label = charset_of(response.headers)
    return label if label and charsets.is_charset(label) else None


def _is_garbled(response: Response) -> bool:
    return is_text(response.media_type) and not charsets.is_readable(response.body, _known_charset(response))


def _outputs(ctx: Context, response: Response, encoding: str | None) -> HttpOutputs:
    text, is_whole = _text(ctx, response, encoding)
    is_json = response.media_type.endswith("json") or text.lstrip()[:1] in ("{", "[")
    return {
        "status": response.status,
        "headers": response.headers,
        "header_lists": dict(response.header_lists),
        "text": text,
        "json": _parsed(text) if is_json else None,
        "data": None if is_whole else response.body,
    }


def _text(ctx: Context, response: Response, encoding: str | None) -> tuple[str, bool]:
    """The body as text, and whether that makes its bytes needless."""
    label = encoding or _known_charset(response)
    is_textual = is_text(response.media_type or "text/plain")
    try:
        return charsets.decode(response.body, label), is_textual and bool(label or not charset_of(response.headers))
    except UnicodeDecodeError as error:
        if not (is_textual or encoding):
            return "", False
        problem = f"the reply is not {label or 'UTF-8'} text at byte {error.start:,}, so `text` has \ufffd in places"
        ctx.log(f"{response.request}: {problem}; name its `encoding`, or use its bytes in `data`")
        return charsets.decode(response.body, label, "replace"), False


def _parsed(text: str) -> Any:
    try:
        return loads(text)
    except (ValueError, RecursionError):
        return None
