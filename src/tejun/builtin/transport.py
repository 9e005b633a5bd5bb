"""HTTP for the built-in tasks, on the standard library.

The type of an error says what may have happened at the other end, which decides whether an
`idempotent: false` step may run again:

- `RetryableError`, `PermanentError`: nothing took effect.
- `HttpError`, `ConnectionError`, `TimeoutError`: the server may have acted.
"""

import gzip
import io
import math
import os
import re
import socket
import ssl
import threading
import time
import zlib
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, responses
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from tejun import Context, PermanentError, RetryableError

MAX_BYTES = 100_000_000
MAX_SECONDS = 600
MAX_REDIRECTS = 10
CONNECT_SECONDS = 30

_DEFAULT_PORTS = {"http": 80, "https": 443}
_DEFAULT_HEADERS = {"user-agent": "tejun", "accept": "*/*", "accept-encoding": "gzip"}
_READING_METHODS = {"GET", "HEAD", "OPTIONS"}
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_TITLE = re.compile(r"<title>([^<]*)</title>", re.IGNORECASE)


class HttpError(Exception):
    """The request failed, but the server may have acted on it."""


class Response(NamedTuple):
    """A whole reply. Header names are in lower case, and repeated headers are joined by commas."""

    status: int
    headers: dict[str, str]
    body: bytes
    request: str
    """What was asked, fit for a message: the method and the URL without secrets, credentials or query."""
    follows_write: bool = False
    """A request that writes was accepted and redirected here, so it took effect whatever `status` is."""


class _Request(NamedTuple):
    method: str
    url: SplitResult
    headers: dict[str, str]
    body: bytes | None
    shown: str
    """The URL as messages give it."""

    def __str__(self) -> str:
        return f"{self.method} {self.shown}"


def send(
    ctx: Context,
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    max_bytes: int = MAX_BYTES,
    max_seconds: float = MAX_SECONDS,
) -> Response:
    """Send a request, follow its redirects and return the reply, whatever its status.

    `max_bytes` bounds the unpacked body, and `max_seconds` each exchange from connecting to the last byte.
    """
    if not _TOKEN.fullmatch(method):
        raise PermanentError(f"{method!r} is not an HTTP method; write GET, POST, PUT, PATCH or DELETE")
    address = _parse_url(url)
    all_headers = _DEFAULT_HEADERS | _login(ctx, address, "authorization") | _checked(headers or {})
    # A secret is recognised only as it was written, so it is masked before the URL is cut or quoted.
    masked = ctx.mask(url)
    request = _Request(method.upper(), address, all_headers, body, _bare(masked))
    wrote = False
    try:
        for _ in range(MAX_REDIRECTS + 1):
            response = _Exchange(ctx, request, max_bytes).run(max_seconds)
            if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
                return response._replace(follows_write=wrote)
            wrote |= request.method not in _READING_METHODS and _turns_into_get(request, response)
            request = _redirected(request, response, show_path=masked == url)
        raise PermanentError(f"{request}: gave up after {MAX_REDIRECTS} redirects")
    except (PermanentError, RetryableError) as error:
        if wrote:
            raise HttpError(f"the request was accepted, but its redirect failed: {error}") from None
        raise


def status_error(response: Response, detail: str | None = None) -> Exception:
    """The error to raise for a failing status. `detail` is the service's reason; by default, the body."""
    if detail is None:
        text = response.body.decode(errors="replace")
        if "html" in response.headers.get("content-type", "") and (title := _TITLE.search(text)):
            text = title[1]
        detail = " ".join(text.split(maxsplit=60)[:60])
        # Cut between words only: a secret that the server echoes is masked only when it is whole.
        if len(detail) > 400:
            detail = detail[:400].rpartition(" ")[0] + " …"
    status = f"{response.status} {responses.get(response.status, '')}".strip()
    message = f"{response.request} answered {status}" + (f": {detail.strip()}" if detail else "")
    if response.follows_write:
        return HttpError(message)
    if response.status in (408, 429, 503):
        return RetryableError(message, retry_after=retry_after(response.headers))
    return HttpError(message) if response.status >= 500 else PermanentError(message)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply's `Retry-After` asks for, as a number or a date; None if it says neither."""
    value = headers.get("retry-after", "")
    try:
        date = parsedate_tz(value)
        seconds = mktime_tz(date) - time.time() if date else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def _parse_url(url: str) -> SplitResult:
    """Split an http or https URL, quoting what may not travel as it is."""
    if _CONTROL.search(url.strip()):
        raise PermanentError("the URL holds a line break or another control character")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
            raise PermanentError("only URLs that start with http:// or https:// and name a host are opened")
        if " " in _origin(parts)[1]:
            raise ValueError("its host holds a space")
    except ValueError as error:
        raise PermanentError(f"the URL is not valid: {error}") from None
    return parts._replace(path=_quoted(parts.path or "/"), query=_quoted(parts.query), fragment="")


def _quoted(part: str) -> str:
    return quote(_STRAY_PERCENT.sub("%25", part), safe="%/:?@!$&'()*+,;=[]")


def _bare(url: str) -> str:
    """Without credentials, query and fragment. A masked URL may no longer parse."""
    return re.sub(r"(?<=://)[^/]*@", "", re.split(r"[?#]", url.strip())[0], count=1)


def _origin(url: SplitResult) -> tuple[str, str, int]:
    return url.scheme, (url.hostname or "").encode("idna").decode(), url.port or _DEFAULT_PORTS[url.scheme]


def _host(url: SplitResult) -> str:
    return url.netloc.rpartition("@")[2].encode("idna").decode()


def _login(ctx: Context, url: SplitResult, header: str) -> dict[str, str]:
    """The header that carries a URL's `user:password@`."""
    if url.username is None:
        return {}
    password = unquote(url.password or "")
    token = b64encode(f"{unquote(url.username)}:{password}".encode()).decode()
    for secret in filter(None, (password, token)):
        ctx.hide(secret)
    return {header: f"Basic {token}"}


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name):
            raise PermanentError(f"{name!r} cannot be the name of a header")
        if _CONTROL.search(value):
            raise PermanentError(f'the header "{name}" holds a line break or another control character')
    return {name.lower(): value.strip() for name, value in headers.items()}


def _turns_into_get(request: _Request, response: Response) -> bool:
    if response.status == 303:
        return request.method != "HEAD"
    return response.status in (301, 302) and request.method == "POST"


def _redirected(request: _Request, response: Response, show_path: bool) -> _Request:
    """The request that a redirect asks for. Nothing of the caller's goes on to another origin."""
    try:
        url = _parse_url(urljoin(request.url.geturl(), response.headers["location"]))
    except (PermanentError, ValueError) as error:
        raise PermanentError(f"{request} redirects to an address that is refused: {error}") from None
    following = request._replace(url=url, shown=f"{url.scheme}://{_host(url)}{url.path if show_path else '/…'}")
    if _turns_into_get(request, response):
        headers = {name: value for name, value in request.headers.items() if not name.startswith("content-")}
        following = following._replace(method="GET", headers=headers, body=None)
    old, new = _origin(request.url), _origin(url)
    if old == new or (old, new) == (("http", old[1], 80), ("https", old[1], 443)):
        return following
    if following.body:
        raise PermanentError(
            f"{request} redirects to {following}, and a body is not sent on to another origin; "
            "if you trust that address, use it as the URL"
        )
    return following._replace(headers=_DEFAULT_HEADERS)


def _proxy_for(url: SplitResult) -> SplitResult | None:
    proxy = getproxies().get(url.scheme)
    if not proxy or url.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(_host(url)):
        return None
    if "://" in proxy and not proxy.startswith("http://"):
        raise PermanentError(f"{url.scheme}_proxy must be an http:// address")
    return _parse_url("http://" + proxy.removeprefix("http://"))


@cache
def _tls(*trust_settings: str | None) -> ssl.SSLContext:
    # Loading the system's certificates takes longer than most requests, so it is done once per setting.
    return ssl.create_default_context()


class _Exchange:
    """One request and its reply.

    The work is done on a thread of its own, because nothing interrupts a name lookup or a connect. Once
    `run` has returned or raised, that thread sends nothing more.
    """

    def __init__(self, ctx: Context, request: _Request, max_bytes: int) -> None:
        self.ctx = ctx
        self.request = request
        self.max_bytes = max_bytes
        self.proxy = _proxy_for(request.url)
        self.proxy_login = _login(ctx, self.proxy, "proxy-authorization") if self.proxy else {}
        self.socket: socket.socket | None = None
        self.outcome: Response | Exception | None = None
        self.over = threading.Event()

    def run(self, max_seconds: float) -> Response:
        forget = self.ctx.on_cancel(self._hang_up)
        try:
            threading.Thread(target=self._work, name="tejun-http", daemon=True).start()
            self.over.wait(max_seconds)
            outcome = self.outcome
        finally:
            self._hang_up()
            forget()
        if isinstance(outcome, Response):
            return outcome
        self.ctx.sleep(0)  # raises if the step was cancelled
        raise outcome or TimeoutError(f"{self.request}: no whole reply within {max_seconds:g} seconds")

    def _hang_up(self) -> None:
        self.over.set()
        if self.socket:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)

    def _work(self) -> None:
        try:
            connection = self._connect()
            try:
                self.socket = connection.sock
                if not self.over.is_set():
                    self.outcome = self._converse(connection)
            finally:
                connection.close()
        except Exception as error:
            self.outcome = error
        self.over.set()

    def _connect(self) -> HTTPConnection:
        scheme, host, port = _origin(self.request.url)
        _, next_host, next_port = _origin(self.proxy or self.request.url)
        connection: HTTPConnection
        if scheme == "https":
            tls = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
            connection = HTTPSConnection(next_host, next_port, timeout=CONNECT_SECONDS, context=tls)
            if self.proxy:
                connection.set_tunnel(host, port, self.proxy_login)
        else:
            connection = HTTPConnection(next_host, next_port, timeout=CONNECT_SECONDS)
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise PermanentError(
                f"{self.request}: the server's certificate is not trusted ({error.verify_message}); "
                "to trust a private authority, name its file in SSL_CERT_FILE"
            ) from None
        except (OSError, HTTPException) as error:
            connection.close()
            through = f" through the proxy {_host(self.proxy)}" if self.proxy else ""
            raise RetryableError(f"{self.request}: cannot connect{through}: {_reason(error)}") from None
        connection.sock.settimeout(None)
        return connection

    def _converse(self, connection: HTTPConnection) -> Response:
        method, url, headers, body, _ = self.request
        target = url.path + (f"?{url.query}" if url.query else "")
        if self.proxy and url.scheme == "http":
            target, headers = f"http://{_host(url)}{target}", headers | self.proxy_login
        try:
            # A server may refuse a large body and hang up before it has all of it; its reply says why.
            with suppress(ConnectionError):
                connection.request(method, target, body, {k: v.encode() for k, v in headers.items()})
            with connection.getresponse() as reply:
                return Response(reply.status, _reply_headers(reply), self._body(reply), str(self.request))
        except (OSError, HTTPException, EOFError, zlib.error) as error:
            raise ConnectionError(f"{self.request}: the reply was lost or broken: {_reason(error)}") from None

    def _body(self, reply: HTTPResponse) -> bytes:
        self._check_size(reply.length or 0)
        body = self._read(reply)
        if reply.length:
            raise EOFError(f"it ended {reply.length:,} bytes early")
        if reply.getheader("content-encoding", "").lower() == "gzip":
            return self._read(gzip.GzipFile(fileobj=io.BytesIO(body)))
        return body

    def _read(self, stream: io.BufferedIOBase) -> bytes:
        buffer = io.BytesIO()
        while chunk := stream.read(1 << 16):
            buffer.write(chunk)
            self._check_size(buffer.tell())
        return buffer.getvalue()

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            kind = PermanentError if self.request.method in _READING_METHODS else HttpError
            raise kind(f"{self.request}: the reply is larger than the limit of {self.max_bytes / 1e6:g} MB")


def _reply_headers(reply: HTTPResponse) -> dict[str, str]:
    # http.client reads headers as Latin-1, but servers that go beyond ASCII write UTF-8.
    return {
        name.lower(): reply.getheader(name, "").encode("latin-1").decode(errors="replace") for name in reply.headers
    }


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
