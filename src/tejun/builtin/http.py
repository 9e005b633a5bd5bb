"""The `http` task."""

from collections.abc import Mapping
from email.message import Message
from json import loads
from typing import Any, TypedDict
from urllib.parse import quote, urlencode

from tejun.language import to_json, to_text
from tejun.net.client import send
from tejun.net.messages import Response, status_error
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError
from tejun.tasks.traits import builtin_traits

from .inputs import encoding_inputs, one_of


class HttpOutputs(TypedDict):
    status: int
    headers: dict[str, str]
    text: str
    json: Any
    data: bytes | None


def _is_idempotent(inputs: Mapping[str, Any]) -> bool:
    has_body = any(inputs.get(name) is not None for name in ("json", "form", "body"))
    method = str(inputs.get("method") or ("POST" if has_body else "GET")).upper()
    headers = {name.lower() for name, value in (inputs.get("headers") or {}).items() if value is not None}
    return method in ("GET", "HEAD", "OPTIONS", "PUT", "DELETE") or "idempotency-key" in headers


@builtin_traits(idempotent=_is_idempotent, as_text=("headers", "query", "form"))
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
) -> HttpOutputs:
    """Send an HTTP request and return the reply's `status`, `headers`, `text` and `json`.

    The request carries `json`, a `form` or a `body` of text or bytes; `method` is POST with one of these
    and GET without. Nulls in `headers`, `query` and `form` are left out. The reply's `json` is null unless
    it is JSON, and `data` holds its bytes when it is not text.

    A status from 400 fails the step unless `check` is false. After 408, 429, 503 or a failure to connect,
    nothing took effect and any step may retry; other 4xx are never retried. After another 5xx or a lost
    reply the server may have acted, so mark a request that must not repeat with `idempotent: false`.
    """
    one_of(json=json, form=form, body=body, optional=True)
    own_headers = {name.lower(): to_text(value) for name, value in (headers or {}).items() if value is not None}
    with encoding_inputs():
        content, content_headers = _content(json, form, body)
        method = method or ("GET" if content is None else "POST")
        response = send(ctx, method, _with_query(url, query or {}), headers=content_headers | own_headers, body=content)
    if check and response.status >= 400:
        raise status_error(response)
    return _outputs(response)


def _content(json: Any, form: Mapping[str, Any] | None, body: Any) -> tuple[bytes | None, dict[str, str]]:
    if json is not None:
        # UTF-8 cannot hold an unpaired surrogate, so one is sent as a JSON escape.
        return to_json(json).encode(errors="backslashreplace"), {"content-type": "application/json"}
    if form is not None:
        return _url_encoded(form).encode(), {"content-type": "application/x-www-form-urlencoded"}
    if isinstance(body, bytes):
        return body, {"content-type": "application/octet-stream"}
    if isinstance(body, dict | list):
        raise PermanentError("`body` takes text or bytes; send a map or a list as `json` or `form`")
    if body is not None:
        return to_text(body).encode(), {"content-type": "text/plain; charset=utf-8"}
    return None, {}


def _url_encoded(fields: Mapping[str, Any]) -> str:
    pairs = [
        (name, to_text(element))
        for name, value in fields.items()
        for element in (value if isinstance(value, list) else [value])
        if element is not None
    ]
    return urlencode(pairs, quote_via=quote)


def _with_query(url: str, query: Mapping[str, Any]) -> str:
    if not (encoded := _url_encoded(query)):
        return url
    address = url.strip().partition("#")[0]
    return f"{address}{'&' if '?' in address else '?'}{encoded}"


def _outputs(response: Response) -> HttpOutputs:
    content_type = Message()
    content_type["content-type"] = response.headers.get("content-type", "")
    media_type, charset = content_type.get_content_type(), content_type.get_content_charset("utf-8")
    is_text = media_type.startswith("text/") or media_type.endswith(("json", "xml"))
    try:
        text = response.body.decode(charset, "replace" if is_text else "strict").removeprefix("\ufeff")
    except (LookupError, ValueError):
        text, is_text = "", False
    return {
        "status": response.status,
        "headers": response.headers,
        "text": text,
        "json": _parsed(text) if media_type.endswith("json") or text.lstrip()[:1] in ("{", "[") else None,
        "data": None if is_text and "\ufffd" not in text else response.body,
    }


def _parsed(text: str) -> Any:
    try:
        return loads(text)
    except (ValueError, RecursionError):
        return None
