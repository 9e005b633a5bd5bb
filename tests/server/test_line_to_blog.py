"""The line-to-blog template under the server, from LINE's signed webhooks to the published entry."""

from datetime import UTC, datetime, timedelta

import pytest
from support.server import eventually
from support.standins import JPEG, Services

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def services(tejun):
    assert tejun("init", "blog", "--template", "line-to-blog").returncode == 0
    with Services() as services:
        services.gemini.answers = [{"title": "Snow", "body": "It fell."}]
        yield services


@pytest.fixture
def start(services, serve):
    live = {"BLOG_MODE": "live", "BLOG_MODEL": "gemini/writer", "HATENA_BLOG": services.hatena.blog}
    return lambda clock, **env: serve(directory="blog", clock=clock, env=services.env | live | env)


def send(server, services, *events):
    body, headers = services.line.webhook(*events)
    assert server.post("/hooks/line", body, headers=headers, token=None).status == 200


def test_messages_sent_within_two_minutes_become_one_post(services, start):
    line = services.line
    first, stranger = line.event("雪が降った"), line.event("Buy now", user="U" + "0" * 32)
    server = start(NOON)
    send(server, services, first, stranger)
    server.kill()
    server = start(NOON + timedelta(seconds=60))
    send(server, services, first)
    send(server, services, line.event(JPEG), line.event("Cocoa after."))
    assert server.runs() == []

    server.set_clock(NOON + timedelta(minutes=5))
    [run] = eventually(server.runs)
    server.until(run["run_id"])
    [entry] = services.hatena.published
    assert entry.title == "Snow"
    assert len(services.hatena.photos) == 1
    assert line.sent == [(line.user, f"Your post is ready: {entry.url}")]
    prompt = str(services.gemini.requests[0].json)
    assert [prompt.count(text) for text in ("雪が降った", "Cocoa after.", "Buy now")] == [1, 1, 0]


def test_with_approval_on_the_post_waits_behind_a_link_to_its_page(services, start):
    server = start(NOON, APPROVAL="on")
    send(server, services, services.line.event("Snow"))
    server.set_clock(NOON + timedelta(minutes=5))
    run_id = eventually(server.runs)[0]["run_id"]
    server.until(run_id, "waiting")
    assert f"{server.url}/runs/{run_id}" in services.line.sent[0][1]
    assert services.hatena.published == []
    server.post(f"/api/runs/{run_id}/approve")
    server.until(run_id)
    assert len(services.hatena.published) == 1
