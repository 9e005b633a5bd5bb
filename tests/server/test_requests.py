"""The server goes by what a request declares, and loses nothing of it."""

import gzip
import json
import zlib

import pytest
from support.server import SECRET, TOKEN, signed_as_github


def echo(name, verify, got="${request}"):
    trigger = {"webhook": name, "verify": verify, "secret": "${secrets.HOOK_SECRET}", "inputs": {"got": got}}
    steps = [{"id": "nothing", "module": "set"}]
    return json.dumps({"triggers": [trigger], "steps": steps, "outputs": {"got": "${initial_input.got}"}})


FILES = {"echo.json": echo("echo", "token"), "signed.json": echo("signed", "github")}
FILES |= {f"{name}.json": echo(name, "token", got) for name, got in (("a", "${event}"), ("b", "${request.text}"))}
JSON = {"Content-Type": "application/json"}
SHIFT_JIS = {"Content-Type": "application/json; charset=Shift_JIS"}
GZIP = JSON | {"Content-Encoding": "gzip"}
TEXT = '{"inputs": {"got": "①髙"}}'


def received(server, path, body=b"", headers=None):
    reply = server.post(path, body, headers=headers, token=SECRET)
    assert reply.status == 200, reply.text
    return server.until(reply.json["runs"][0])["outputs"]["got"]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (TEXT.encode("cp932"), SHIFT_JIS),
        (TEXT.encode(), {"Content-Type": "application/json; charset=utf8mb4"}),
        (TEXT.encode("utf-16"), JSON),
        (gzip.compress(TEXT.encode()), GZIP),
        (zlib.compress(TEXT.encode("cp932")), SHIFT_JIS | {"Content-Encoding": "deflate"}),
    ],
    ids=["shift_jis", "utf8mb4", "marked", "gzip", "deflate"],
)
def test_a_body_is_read_as_declared(server, body, headers):
    request = received(server, "/hooks/signed", body, headers | signed_as_github(body))
    assert (request["text"], request["json"]) == (TEXT, json.loads(TEXT))
    run_id = server.post("/api/workflows/echo/runs", body, headers=headers).json["run_id"]
    assert server.until(run_id)["outputs"] == {"got": "①髙"}


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"{}", JSON | {"Content-Encoding": "br"}, 415, "only gzip and deflate"),
        (b"{}", GZIP, 400, "not the gzip that it declares"),
        (gzip.compress(bytes(3_000_000)), GZIP, 413, "limit of 2,097,152 bytes"),
        (zlib.compress(bytes(3_000_000)), {"Content-Encoding": "deflate"}, 413, "limit of 2,097,152 bytes"),
        ("町".encode("cp932"), {"Content-Type": "text/plain"}, 400, "not UTF-8 text at byte 0"),
        (b"\xe9", {"Content-Type": "text/plain; charset=martian"}, 415, 'charset "martian"'),
    ],
    ids=range(6),
)
def test_a_body_that_cannot_be_read_starts_nothing(server, body, headers, status, cause):
    before = server.runs()
    for path, token in (("/hooks/echo", SECRET), ("/api/workflows/echo/runs", TOKEN)):
        reply = server.post(path, body, headers=headers, token=token)
        assert (reply.status, cause in reply.json["error"]) == (status, True), reply.text
        assert server.post(path, body, headers=headers, token=None).status == 401
    assert server.runs() == before


def test_a_body_that_is_no_text_is_refused_only_by_a_trigger_that_reads_it(server):
    picture = {"Content-Type": "image/png"}
    assert "text" not in received(server, "/hooks/echo", b"\x89PNG", picture)
    for name in "ab":
        assert "not UTF-8 text" in server.post(f"/hooks/{name}", b"\x89PNG", headers=picture, token=SECRET).text


def test_each_value_of_a_repeated_name_can_be_read(server):
    request = received(server, "/hooks/echo?tag=a&tag=b&n=1")
    assert request["query"] == {"tag": "a", "n": "1"}
    assert request["query_lists"] == {"tag": ["a", "b"], "n": ["1"]}


def test_headers_arrive_whole(server):
    sent = {"X_Shop": "under", "X-Shop": "dash", "X-Forwarded-For": "192.0.2.7", "X-Name": "雪".encode(), "X-Old": "é"}
    headers = received(server, "/hooks/echo", headers=sent)["headers"]
    assert [headers[name.lower()] for name in sent] == ["under", "dash", "192.0.2.7", "雪", "é"]


def test_an_underscored_header_passes_for_no_other(server):
    [(name, signature)] = signed_as_github(b"{}").items()
    assert server.post("/hooks/signed", b"{}", headers={name.replace("-", "_"): signature}).status == 401


@pytest.mark.parametrize(
    ("headers", "is_secure"),
    [
        ({}, False),
        ({"X-Forwarded-Proto": "http"}, False),
        ({"X-Forwarded-Proto": "HTTPS, http"}, True),
        ({"Forwarded": 'for=192.0.2.7;proto="https"'}, True),
    ],
)
def test_the_cookie_is_secure_when_a_proxy_says_https(server, headers, is_secure):
    reply = server.get(f"/?token={TOKEN}", token=None, headers=headers)
    assert ("Secure" in reply.headers["Set-Cookie"]) == is_secure
