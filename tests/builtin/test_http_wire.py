"""`http` goes by what a reply declares. Every foreign host is asked for through a proxy of the test's own."""

import gzip
import os
import zlib

import pytest
from support.http_server import HttpServer, Reply
from support.one_step import failure_of, outputs_of

from tejun import PermanentError, TaskRunner
from tejun.net.proxies import proxy_for
from tejun.net.urls import parse_url


def fetched(*replies, **inputs):
    with HttpServer(*replies) as server:
        return outputs_of("http", url=server.url, **inputs)


def typed(body, content_type):
    return Reply(body=body, headers={"Content-Type": content_type})


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("label", "text", "codec"),
    [
        *((label, "①髙", "cp932") for label in ("Shift_JIS", '"x-sjis"', "Windows-31J", "sjis")),
        ("sjis, application/json; charset=sjis", "①", "cp932"),
        ("utf8mb4", "🍵", "utf-8"),
        ("ISO-8859-1", "“€”", "cp1252"),
        ("us-ascii", "é\x81", "latin-1"),
        ("gb2312", "镕€", "gb18030"),
        ("ks_c_5601-1987", "똠", "cp949"),
        ("euc-kr", "똠", "cp949"),
        ("big5", "碁", "cp950"),
        ("windows-874", "ไทย…", "cp874"),
        ("iso-8859-9", "ğ€", "cp1254"),
        ("utf-16", "町", "utf-16-le"),
        ("iso-8859-1", "町", "utf-8-sig"),
    ],
)
def test_a_label_means_what_it_means_on_the_web(label, text, codec):
    outputs = fetched(typed(f'["{text}"]'.encode(codec), f"application/json; charset={label}"))
    assert (outputs["json"], outputs["data"]) == ([text], None)


@pytest.mark.parametrize("content_type", ["text/csv", "text/csv; charset=utf-8", "application/octet-stream"])
def test_encoding_overrides_the_reply(content_type):
    assert fetched(typed("①髙".encode("cp932"), content_type), encoding="shift_jis")["text"] == "①髙"


@pytest.mark.parametrize("label", ["utf-9", "zlib", "unicode_escape"])
def test_an_unknown_encoding_is_refused_unsent(label):
    with HttpServer() as server:
        assert "no encoding is named" in failure_of("http", url=server.url, encoding=label).message
    assert not server.requests


@pytest.mark.parametrize(
    ("label", "body"), [("EUC-JP", b"\xad\xa1\xfc\xe2\xb6\xb6"), ("ISO-2022-JP", b"\x1b$B-!|b66\x1b(B")]
)
def test_every_japanese_charset_has_the_characters_that_windows_added(label, body):
    assert fetched(typed(body, f"text/plain; charset={label}"))["text"] == "①髙橋"


@pytest.mark.parametrize("content_type", ["text/csv", "text/csv; charset=martian", "application/json; charset=utf-8"])
@pytest.mark.parametrize(("method", "kind"), [("GET", "PermanentError"), ("POST", "HttpError")])
def test_text_that_does_not_decode_fails_the_step(content_type, method, kind):
    with HttpServer(typed("a,東京".encode("cp932"), content_type)) as server:
        failure = failure_of("http", url=server.url, method=method)
    assert (failure.type, "name the reply's `encoding`" in failure.message) == (kind, True)


@pytest.mark.parametrize(("body", "inputs"), [(b"a,\xff,b", {}), ("a,東京".encode("cp932"), {"encoding": "utf-8"})])
def test_a_stray_byte_or_a_named_encoding_is_only_reported(capsys, body, inputs):
    with HttpServer(typed(body, "text/csv")) as server:
        step = {"id": "get", "module": "http", "inputs": {"url": server.url, **inputs}}
        TaskRunner({"steps": [step]}, verbose=True).run().raise_for_status()
    assert "text at byte 2" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("inputs", "body"),
    [({"body": "①"}, b"\x87@"), ({"form": {"a": "①"}}, b"a=%87%40"), ({"json": ["①"]}, b'["\\u2460"]')],
)
def test_a_request_is_in_the_charset_that_it_declares(inputs, body):
    with HttpServer() as server:
        outputs_of("http", url=server.url, headers={"Content-Type": "text/plain; charset=Shift_JIS"}, **inputs)
    assert server.requests[0].body == body


def test_an_error_is_read_in_its_charset():
    with HttpServer(Reply(404, "不在".encode("cp932"), {"Content-Type": "text/plain; charset=sjis"})) as server:
        assert failure_of("http", url=server.url).message.endswith("不在")


@pytest.mark.parametrize(
    ("declared", "body"),
    [
        ("x-gzip", gzip.compress(b"tea")),
        ("GZIP", gzip.compress(b"t") + gzip.compress(b"ea")),
        ("deflate", zlib.compress(b"tea")),
        ("deflate", zlib.compress(b"tea", wbits=-15)),
        ("deflate, gzip", gzip.compress(zlib.compress(b"tea"))),
        ("identity", b"tea"),
    ],
    ids=range(6),
)
def test_declared_compression_is_unpacked(declared, body):
    assert fetched(Reply(body=body, headers={"Content-Encoding": declared}))["text"] == "tea"


def test_what_is_not_declared_or_not_there_is_not_unpacked():
    assert fetched(typed(packed := gzip.compress(b"tea"), "application/gzip"))["data"] == packed
    assert fetched(Reply(body="x", headers={"Content-Encoding": "br"}), method="HEAD")["status"] == 200


@pytest.mark.parametrize(
    ("headers", "body", "message"),
    [
        ({"Content-Encoding": "br"}, b"tea", 'Content-Encoding is "br"'),
        ({"Transfer-Encoding": "gzip"}, gzip.compress(b"tea"), 'Transfer-Encoding is "gzip"'),
        ({"Content-Encoding": "deflate"}, zlib.compress(b"tea")[:-3], "not the deflate that it declares"),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"tea")[:-3], "not the gzip that it declares"),
    ],
    ids=range(4),
)
def test_what_cannot_be_unpacked_is_an_error(headers, body, message):
    with HttpServer(Reply(body=body, headers=headers)) as server:
        assert message in failure_of("http", url=server.url).message


def test_interim_replies_are_read_past():
    outputs = fetched(Reply(201, json=[1], interim=(100, 102, 103, 102)))
    assert (outputs["status"], outputs["json"], outputs["headers"].get("link")) == (201, [1], None)


def test_each_value_of_a_repeated_header_can_be_read():
    cookies = ["a=1; Expires=Wed, 01 Jan 2070 00:00:00 GMT", "b=2"]
    outputs = fetched(Reply(headers={"Set-Cookie": cookies, "Link": ["<a>", "<b>"]}))
    assert (outputs["header_lists"]["set-cookie"], outputs["headers"]["link"]) == (cookies, "<a>, <b>")


def test_a_redirects_cookies_are_sent_on_to_its_origin():
    first = ["id=new; HttpOnly", "gone=1", "far=1; Path=/far", "tls=1; Secure"]
    replies = [
        Reply(302, headers={"Location": "/b", "Set-Cookie": first}),
        Reply(302, headers={"Location": "/c", "Set-Cookie": "gone=; Max-Age=0"}),
    ]
    with HttpServer(*replies, Reply()) as server:
        outputs = outputs_of("http", url=server.url, headers={"Cookie": "id=old; own=1"})
        outputs_of("http", url=server.url)
    sent = [sorted(request.headers.get("cookie", "").split("; ")) for request in server.requests]
    assert sent == [["id=old", "own=1"], ["gone=1", "id=new", "own=1"], ["id=new", "own=1"], [""]]
    assert outputs["header_lists"]["set-cookie"] == [*first, "gone=; Max-Age=0"]


def test_a_cookie_skips_another_origin_and_is_there_on_the_way_back():
    with HttpServer(lambda _: Reply(302, headers={"Location": home.url, "Set-Cookie": "other=1"})) as other:
        home = HttpServer(Reply(302, headers={"Location": other.url, "Set-Cookie": "home=1"}), Reply())
        with home:
            outputs_of("http", url=home.url)
    assert [request.headers.get("cookie") for request in other.requests + home.requests] == [None, None, "home=1"]


@pytest.mark.parametrize(
    ("host", "encoded"),
    [
        ("faß.invalid", "xn--fa-hia.invalid"),
        ("βόλος.invalid", "xn--nxasmm1c.invalid"),
        ("a.ΒΌΛΟΣ.invalid", "a.xn--nxasmq6b.invalid"),
        ("BU\u0308CHER.invalid:81", "xn--bcher-kva.invalid:81"),
        ("\uff45\uff58\u3002invalid", "ex.invalid"),
        ("a\u200db.invalid", None),
        ("FA\u1e9e.invalid", None),
        ("\u2488a.invalid", None),
    ],
)
def test_a_host_is_encoded_as_browsers_do_or_refused(monkeypatch, no_proxies, host, encoded):
    with HttpServer() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        if encoded:
            outputs_of("http", url=f"http://{host}/")
        else:
            assert "write the host in punycode" in failure_of("http", url=f"http://{host}/").message
    asked = [(request.target, request.headers["host"]) for request in proxy.requests]
    assert asked == ([(f"http://{encoded}/", encoded)] if encoded else [])


@pytest.mark.parametrize(
    ("exceptions", "direct", "proxied"),
    [
        ("a.invalid, 192.0.2.0/25", "192.0.2.7:81", "192.0.2.200"),
        ("2001:db8::/64", "[2001:db8::1]", "[2001:db8:1::1]"),
        ("2001:db8::1", "[2001:db8::1]:81", "[2001:db8::2]"),
        ("192.0.2.7:81", "192.0.2.7:81", "192.0.2.7"),
        ("*.a.invalid", "b.a.invalid", "ba.invalid"),
        ("faß.invalid", "xn--fa-hia.invalid", "fass.invalid"),
    ],
)
def test_no_proxy(monkeypatch, no_proxies, exceptions, direct, proxied):
    monkeypatch.setenv("http_proxy", "127.0.0.1:1")
    monkeypatch.setenv("all_proxy", "127.0.0.1:2")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert proxy_for(parse_url(f"http://{direct}/")) is None
    assert proxy_for(parse_url(f"http://{proxied}/")).port == 1


@pytest.mark.parametrize("host", ["[::1]é", "a.invalid[::1]", "[v1.invalid]"])
def test_brackets_hold_only_an_address(host):
    with pytest.raises(PermanentError, match="not valid"):
        parse_url(f"http://{host}/")


def test_a_proxy_of_another_kind_is_not_passed_by(monkeypatch, no_proxies):
    with HttpServer() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
        assert "all_proxy must be an http:// address" in failure_of("http", url="http://a.invalid/").message


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login_is_not_asked_again(monkeypatch, no_proxies, scheme):
    with HttpServer(Reply(407)) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        assert "the proxy wants a login" in failure_of("http", {"retries": 2}, url=f"{scheme}://a.invalid/").message
    assert len(proxy.requests) == 1
