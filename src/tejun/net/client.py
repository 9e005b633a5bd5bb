"""Sends a request, and follows its redirects.

An error says what may have happened at the other end, which decides whether a step that acts may run again:

- A `RetryableError` or `PermanentError` that is `harmless`: nothing took effect.
- Any other, such as `HttpError`, `ConnectionError` or `TimeoutError`: the server may have acted.
"""

import re
from collections.abc import Mapping
from urllib.parse import urljoin

from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError

from .cookies import Cookies
from .exchange import Exchange
from .messages import HttpError, Request, Response
from .urls import CONTROL, host_of, keeps_origin, login_header, parse_url, shown_url

MAX_BYTES = 100_000_000
MAX_SECONDS = 600
MAX_REDIRECTS = 10

_DEFAULT_HEADERS = {"user-agent": "tejun", "accept": "*/*", "accept-encoding": "gzip"}
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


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
    address = parse_url(url)
    all_headers = _DEFAULT_HEADERS | login_header(ctx, address, "authorization") | _checked(headers or {})
    # A secret is recognised only as it was written, so it is masked before the URL is cut or quoted.
    masked = ctx.mask(url)
    request = Request(method.upper(), address, all_headers, body, shown_url(masked))
    cookies = Cookies()
    wrote = False
    try:
        for _ in range(MAX_REDIRECTS + 1):
            response = Exchange(ctx, cookies.added_to(request), max_bytes).run(max_seconds)
            cookies.keep(request.url, response)
            if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
                set_cookies = {"set-cookie": lines} if (lines := cookies.lines_from(request.url)) else {}
                return response._replace(follows_write=wrote, header_lists={**response.header_lists, **set_cookies})
            wrote |= not request.only_reads  # Some frameworks answer 307 once they have acted, as others do 303.
            request = _redirected(request, response, show_path=masked == url)
        raise PermanentError(f"{request}: gave up after {MAX_REDIRECTS} redirects")
    except (PermanentError, RetryableError) as error:
        if wrote:
            raise HttpError(f"the request may have taken effect, but its redirect failed: {error}") from None
        raise


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name):
            raise PermanentError(f"{name!r} cannot be the name of a header")
        if CONTROL.search(value):
            raise PermanentError(f'the header "{name}" holds a line break or another control character')
    return {name.lower(): value.strip() for name, value in headers.items()}


def _turns_into_get(request: Request, response: Response) -> bool:
    if response.status == 303:
        return request.method != "HEAD"
    return response.status in (301, 302) and request.method == "POST"


def _redirected(request: Request, response: Response, show_path: bool) -> Request:
    """The request that a redirect asks for. The caller's headers and body never go to another origin."""
    try:
        url = parse_url(urljoin(request.url.geturl(), response.headers["location"]))
    except (PermanentError, ValueError) as error:
        raise PermanentError(f"{request} redirects to an address that is refused: {error}") from None
    following = request._replace(url=url, shown=f"{url.scheme}://{host_of(url)}{url.path if show_path else '/…'}")
    if _turns_into_get(request, response):
        headers = {name: value for name, value in request.headers.items() if not name.startswith("content-")}
        following = following._replace(method="GET", headers=headers, body=None)
    if keeps_origin(request.url, url):
        return following
    if following.body:
        raise PermanentError(
            f"{request} redirects to {following}, and a body is not sent on to another origin; "
            "if you trust that address, use it as the URL"
        )
    return following._replace(headers=_DEFAULT_HEADERS)
