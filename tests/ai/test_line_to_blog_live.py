"""The line-to-blog template in live mode, from LINE's events to the published entry."""

import json
import sqlite3
import subprocess
import sys
from base64 import b64encode
from contextlib import closing

import pytest
from support.http_server import DROP, Reply
from support.standins import JPEG, LOST, PNG, Refused

from tejun import TaskRunner

SETTINGS = {"BLOG_MODE": "live", "BLOG_MODEL": "gemini/writer", "BLOG_IMAGE_MODEL": "gemini/painter"}
POST = {"title": "初雪 <b>\x08", "body": "It fell <script>.\n\n# Later\n- cocoa"}
REQUESTS = {"line": 2, "gemini": 2, "hatena": 6}
each_request = pytest.mark.parametrize(
    ("service", "number"), [(name, n) for name, count in REQUESTS.items() for n in range(1, count + 1)]
)


@pytest.fixture(autouse=True)
def events(services, copy_template, monkeypatch):
    copy_template("line-to-blog")
    for name, value in (SETTINGS | {"HATENA_BLOG": services.hatena.blog, "APPROVAL": "", "THUMBNAIL": "on"}).items():
        monkeypatch.setenv(name, value)
    services.gemini.answers = [POST]
    return [services.line.event(said) for said in ("雪が降った", JPEG, "Cocoa after.")]


def run(events):
    return TaskRunner("workflow.yaml", store=True).run({"events": events})


def assert_posted_once(services):
    [entry] = services.hatena.entries
    assert not entry.draft
    assert services.line.sent == [(services.line.user, f"Your post is ready: {entry.url}")]


def test_texts_and_photos_become_a_post(services, events):
    run(events[::-1]).raise_for_status()
    assert_posted_once(services)
    assert {name: len(getattr(services, name).requests) for name in REQUESTS} == REQUESTS
    photo, text = services.gemini.requests[0].json["contents"][0]["parts"]
    assert (photo["inlineData"]["data"], text["text"]) == (b64encode(JPEG).decode(), "雪が降った\n\nCocoa after.")
    assert [photo[0] for photo in services.hatena.photos] == [JPEG, PNG]
    entry = services.hatena.published[0]
    assert entry.title == "初雪 <b>"
    assert entry.content.splitlines()[:4] == [
        '<figure><img src="https://fotolife.example/2.png" alt="初雪 &lt;b&gt;"></figure>',
        "<p>It fell &lt;script&gt;.</p>",
        "<h2>Later</h2><ul><li>cocoa</li></ul>",
        '<figure><img src="https://fotolife.example/1.png" alt=""></figure>',
    ]


def test_the_photos_of_one_set_are_posted_in_its_order(services):
    events = [services.line.event(JPEG + bytes([index])) for index in (3, 1, 2, 4)]
    for event, index in zip(events, (3, 1, 2), strict=False):
        event["message"]["imageSet"] = {"id": "E005D41A", "index": index, "total": 3}
    run([services.line.event("Snow."), *events]).raise_for_status()
    assert [photo[0][-1] for photo in services.hatena.photos[:4]] == [1, 2, 3, 4]


def test_hatenas_notation_in_a_models_text_stays_text(services, events):
    services.gemini.answers = [{"title": "Snow", "body": "[https://a.example:embed] ((note))"}]
    run(events).raise_for_status()
    assert "<p>&#91;https://a.example:embed] &#40;&#40;note))</p>" in services.hatena.published[0].content


@each_request
@pytest.mark.parametrize("fault", [Reply(429), Reply(500), LOST], ids=["429", "500", "lost"])
def test_a_fault_at_any_request_ends_in_one_post(services, events, service, number, fault):
    getattr(services, service).faults[number] = fault
    run(events).raise_for_status()
    assert_posted_once(services)


@each_request
def test_a_kill_after_any_request_ends_in_one_post(services, events, service, number):
    stand_in = getattr(services, service)

    def kill(request):
        stand_in.serve(request)
        process.kill()
        return DROP

    stand_in.faults[number] = kill
    command = [sys.executable, "-m", "tejun", "run", "workflow.yaml", "-i", f"events={json.dumps(events)}"]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    assert process.wait(120) != 0
    runner = TaskRunner("workflow.yaml", store=True)
    assert runner.store.info(runner.store.find("last")).status == "interrupted"
    runner.resume("last").raise_for_status()
    assert_posted_once(services)


def test_when_retries_run_out_the_error_goes_to_line_and_a_resume_finishes(services, events):
    services.hatena.faults = {6: LOST, 7: Reply(500), 8: Reply(500)}
    assert run(events).status == "failed"
    assert "could not be finished" in services.line.sent.pop()[1]
    TaskRunner("workflow.yaml", store=True).resume("last").raise_for_status()
    assert_posted_once(services)
    assert len(services.gemini.requests) == 2


def test_a_refusal_goes_to_line(services, events):
    services.gemini.answers = [Refused]
    assert run(events).status == "failed"
    assert "the prompt was blocked (SAFETY)" in services.line.sent[0][1]
    assert not services.hatena.requests


def test_a_photo_that_is_gone_is_reported_to_the_owner(services, events):
    services.line.contents.clear()
    assert run(events).error.step == "import_events"
    assert services.line.sent[0][0] == services.line.user


@pytest.mark.parametrize("variable", ["BLOG_MODEL", "HATENA_BLOG", "HATENA_ID", "HATENA_API_KEY", "GEMINI_API_KEY"])
def test_a_missing_setting_is_named_before_anything_is_paid_for_or_uploaded(services, events, monkeypatch, variable):
    monkeypatch.delenv(variable)
    assert variable in run(events).error.message
    assert variable in services.line.sent[0][1]
    assert (services.gemini.requests, services.hatena.requests) == ([], [])


@pytest.mark.parametrize("reject", [False, True])
def test_nothing_reaches_hatena_before_the_approval(services, events, monkeypatch, reject):
    monkeypatch.setenv("APPROVAL", "on")
    result = run(events)
    assert (result.status, services.hatena.requests) == ("waiting", [])
    assert f"tejun approve {result.run_id}" in services.line.sent.pop()[1]
    TaskRunner("workflow.yaml", store=True).approve(result.run_id, reject=reject)
    assert (len(services.hatena.published), len(services.line.sent)) == (0 if reject else 1, 1)


def test_edits_and_unsends_are_honoured(services, events, folder):
    def later(kind, **content):
        return {"type": kind, "timestamp": 2 * 10**12, "source": events[0]["source"], **content}

    def unsend(event):
        return later("unsend", unsend={"messageId": event["message"]["id"]})

    edit = later("messageEdited", message=events[0]["message"] | {"text": "雨だった"})
    sticker = later("message", message={"id": "9", "type": "sticker"})
    run([*events, edit, unsend(events[1]), sticker]).raise_for_status()
    assert services.gemini.requests[0].json["contents"][0]["parts"] == [{"text": "雨だった\n\nCocoa after."}]
    assert run([unsend(events[2]), sticker]).raise_for_status().outputs == {"title": None, "url": None}
    assert_posted_once(services)
    with closing(sqlite3.connect(folder / "messages.db")) as database:
        assert database.execute("SELECT text FROM messages").fetchall() == [("雨だった",)]


def test_a_preview_uses_the_model_but_publishes_and_sends_nothing(services, events, monkeypatch, folder):
    monkeypatch.delenv("BLOG_MODE")
    run(events).raise_for_status()
    [page] = (path.read_text("utf-8") for path in (folder / "site").iterdir())
    assert "<h2>Later</h2>" in page
    assert page.count("data:image/") == 2
    assert "No model wrote" not in page
    assert (services.hatena.requests, services.line.sent) == ([], [])
