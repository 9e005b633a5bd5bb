"""One request and its reply, on a connection that a cancellation can cut."""

import gzip
import io
import os
import socket
import ssl
import threading
import zlib
from contextlib import suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import SplitResult
from urllib.request import getproxies, proxy_bypass

from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError

from .messages import HttpError, Request, Response
from .urls import host_of, login_header, origin_of, parse_url

CONNECT_SECONDS = 30


class Exchange:
    """Works on a thread of its own, because nothing interrupts a name lookup or a connect.

    Once `run` has returned or raised, that thread sends nothing more.
    """

    def __init__(self, ctx: Context, request: Request, max_bytes: int) -> None:
        self.ctx = ctx
        self.request = request
        self.max_bytes = max_bytes
        self.proxy = _proxy_for(request.url)
        self.proxy_login = login_header(ctx, self.proxy, "proxy-authorization") if self.proxy else {}
        self.socket: socket.socket | None = None
        self.outcome: Response | Exception | None = None
        self.done = threading.Event()

    def run(self, max_seconds: float) -> Response:
        forget = self.ctx.on_cancel(self._disconnect)
        try:
            threading.Thread(target=self._work, name="tejun-http", daemon=True).start()
            self.done.wait(max_seconds)
            outcome = self.outcome
        finally:
            self._disconnect()
            forget()
        if isinstance(outcome, Response):
            return outcome
        self.ctx.raise_if_cancelled()
        raise outcome or TimeoutError(f"{self.request}: no whole reply within {max_seconds:g} seconds")

    def _disconnect(self) -> None:
        self.done.set()
        if self.socket:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)

    def _work(self) -> None:
        try:
            connection = self._connect()
            try:
                self.socket = connection.sock
                if not self.done.is_set():
                    self.outcome = self._send_and_receive(connection)
            finally:
                connection.close()
        except Exception as error:
            self.outcome = error
        self.done.set()

    def _connect(self) -> HTTPConnection:
        scheme, host, port = origin_of(self.request.url)
        _, next_host, next_port = origin_of(self.proxy or self.request.url)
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
            through = f" through the proxy {host_of(self.proxy)}" if self.proxy else ""
            raise RetryableError(f"{self.request}: cannot connect{through}: {_reason(error)}") from None
        connection.sock.settimeout(None)
        return connection

    def _send_and_receive(self, connection: HTTPConnection) -> Response:
        method, url, headers, body, _ = self.request
        target = url.path + (f"?{url.query}" if url.query else "")
        if self.proxy and url.scheme == "http":
            target, headers = f"http://{host_of(url)}{target}", headers | self.proxy_login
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
            kind = PermanentError if self.request.only_reads else HttpError
            raise kind(f"{self.request}: the reply is larger than the limit of {self.max_bytes / 1e6:g} MB")


def _proxy_for(url: SplitResult) -> SplitResult | None:
    proxy = getproxies().get(url.scheme)
    if not proxy or url.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host_of(url)):
        return None
    if "://" in proxy and not proxy.startswith("http://"):
        raise PermanentError(f"{url.scheme}_proxy must be an http:// address")
    return parse_url("http://" + proxy.removeprefix("http://"))


@cache
def _tls(*trust_settings: str | None) -> ssl.SSLContext:
    # Loading the system's certificates takes longer than most requests, so it is done once per setting.
    return ssl.create_default_context()


def _reply_headers(reply: HTTPResponse) -> dict[str, str]:
    # http.client reads headers as Latin-1, but servers that go beyond ASCII write UTF-8.
    return {
        name.lower(): reply.getheader(name, "").encode("latin-1").decode(errors="replace") for name in reply.headers
    }


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
