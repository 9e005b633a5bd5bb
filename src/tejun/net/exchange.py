"""One request and its reply, on a connection that a cancellation can cut."""

import os
import re
import socket
import ssl
import threading
from contextlib import suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection

from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError

from .content import BodyTooLarge, BrokenCompression, UnknownCompression, header_text, read_within, unpacked
from .messages import HttpError, Request, Response
from .proxies import LOGIN_ADVICE, proxy_for
from .urls import host_of, login_header, origin_of

CONNECT_SECONDS = 30

# OpenSSL's codes for a certificate that is out of date or names another host, which no authority can mend.
_WRONG_CERTIFICATE = (9, 10, 62, 64)


class _FinalReply(HTTPResponse):
    """Reads past every interim reply. `HTTPResponse` does so only for 100."""

    def begin(self) -> None:
        super().begin()
        while self.status < 200:
            if self.status == 101:
                raise HTTPException("the server switched to another protocol")
            self.headers = None  # type: ignore[assignment]
            super().begin()


class Exchange:
    """Works on a thread of its own, because nothing interrupts a name lookup or a connect.

    Once `run` has returned or raised, that thread sends nothing more.
    """

    def __init__(self, ctx: Context, request: Request, max_bytes: int) -> None:
        self.ctx = ctx
        self.request = request
        self.max_bytes = max_bytes
        self.proxy = proxy_for(request.url)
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
        if outcome is None and self.socket is None:
            raise RetryableError(f"{self.request}: cannot connect within {max_seconds:g} seconds")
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
        connection.response_class = _FinalReply
        try:
            connection.connect()
        except (OSError, HTTPException) as error:
            connection.close()
            raise self._not_connected(error) from None
        connection.sock.settimeout(None)
        return connection

    def _not_connected(self, error: Exception) -> Exception:
        if isinstance(error, ssl.SSLCertVerificationError):
            problem = f"the server's certificate is not trusted ({error.verify_message})"
            return PermanentError(f"{self.request}: {problem}{_trust_advice(error)}")
        through = f" through the proxy {host_of(self.proxy)}" if self.proxy else ""
        message = f"{self.request}: cannot connect{through}: {_reason(error)}"
        # http.client gives a proxy's status only in its message.
        refusal = re.match(r"Tunnel connection failed: (4\d\d)", str(error))
        if not refusal or refusal[1] in ("408", "429"):
            return RetryableError(message)
        return PermanentError(f"{message}; {LOGIN_ADVICE}" if refusal[1] == "407" else message)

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
                return self._response(reply)
        except (OSError, HTTPException, EOFError, BrokenCompression) as error:
            raise ConnectionError(f"{self.request}: the reply was lost or broken: {_reason(error)}") from None
        except BodyTooLarge:
            problem = f"the reply is larger than the limit of {self.max_bytes / 1e6:g} MB"
        except UnknownCompression as error:
            problem = f"the reply cannot be read: {error}"
        raise (PermanentError if self.request.only_reads else HttpError)(f"{self.request}: {problem}")

    def _response(self, reply: HTTPResponse) -> Response:
        lists: dict[str, list[str]] = {}
        for name, value in reply.getheaders():
            lists.setdefault(name.lower(), []).append(header_text(value))
        headers = {name: ", ".join(values) for name, values in lists.items()}
        if not reply.chunked and (transfer := headers.get("transfer-encoding", "identity")).lower() != "identity":
            raise UnknownCompression(f'its Transfer-Encoding is "{transfer}", and only chunked is understood')
        if (reply.length or 0) > self.max_bytes:
            raise BodyTooLarge
        body = read_within(reply, self.max_bytes)
        if reply.length:
            raise EOFError(f"it ended {reply.length:,} bytes early")
        body = unpacked(body, headers, self.max_bytes)
        return Response(reply.status, headers, body, str(self.request), header_lists=lists)


@cache
def _tls(*trust_settings: str | None) -> ssl.SSLContext:
    # Loading the system's certificates takes longer than most requests, so it is done once per setting.
    return ssl.create_default_context()


def _trust_advice(error: ssl.SSLCertVerificationError) -> str:
    if error.verify_code in _WRONG_CERTIFICATE:
        return ""
    if (file := os.environ.get("SSL_CERT_FILE")) and not os.path.isfile(file):
        return f"; SSL_CERT_FILE names {file}, which is no file"
    return "; to trust a private authority, set the environment variable SSL_CERT_FILE to its PEM file"


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
