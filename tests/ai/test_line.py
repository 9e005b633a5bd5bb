import pytest
from support.http_server import Reply
from support.one_step import failure_of, outputs_of
from support.standins import JPEG, LOST

from tejun import TaskRunner


@pytest.fixture
def line(services):
    return services.line


def test_push(line):
    assert outputs_of("line.push", to=line.user, text='できた "🎉"\n') == {"ids": ["1"]}
    assert line.sent == [(line.user, 'できた "🎉"\n')]


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("a" * 5000, [5000]),
        ("a" * 5001, [5000, 1]),
        ("a" + "🎉" * 2500, [2500, 1]),
        ("a" * 4500 + "\n" + "b " * 400, [4501, 800]),
        ("あ" * 30_001, [5000] * 6 + [1]),
    ],
    ids=["fits", "one over", "emoji", "at a line", "two requests"],
)
def test_a_long_text_is_split_by_lines_own_count(line, text, lengths):
    assert len(outputs_of("line.push", to=line.user, text=text)["ids"]) == len(lengths)
    assert [len(piece) for _, piece in line.sent] == lengths
    assert "".join(piece for _, piece in line.sent) == text


@pytest.mark.parametrize("fault", [LOST, Reply(500), Reply(429), Reply(body="<html>")])
@pytest.mark.parametrize("number", [1, 2])
def test_a_retry_sends_nothing_twice(line, fault, number):
    line.faults[number] = fault
    ids = outputs_of("line.push", {"retries": 1}, to=line.user, text="a" * 50_000)["ids"]
    assert (ids, len(line.sent)) == ([str(n) for n in range(1, 11)], 10)


def test_the_same_text_in_other_elements_and_runs_is_sent(line):
    for _ in range(2):
        outputs_of("line.push", {"foreach": [1, 2]}, to=line.user, text="Hi")
    assert len(line.sent) == 4


def test_a_step_that_says_something_else_after_a_resume_is_heard(line):
    say = {"id": "say", "module": "line.push", "inputs": {"to": line.user, "text": "Old"}}
    run_id = TaskRunner({"steps": [say]}, store=True).run().run_id
    say["inputs"]["text"] = "New"
    TaskRunner({"steps": [say]}, store=True).resume(run_id, from_step="say")
    assert [text for _, text in line.sent] == ["Old", "New"]


@pytest.mark.parametrize(
    ("inputs", "message", "requests"),
    [
        ({"to": "@hanako"}, "'to', in the request body is invalid", 1),
        ({"token": "a-wrong-token"}, "Authentication failed", 1),
        ({"text": " \n"}, "`text` is empty", 0),
        ({"text": "a" * 500_001}, "the limit is 100", 0),
    ],
)
def test_a_bad_push_is_not_retried(line, inputs, message, requests):
    failure = failure_of("line.push", {"retries": 1}, **({"to": line.user, "text": "Hi"} | inputs))
    assert message in failure.message
    assert len(line.requests) == requests


def test_the_monthly_quota_is_not_retried(line):
    line.faults[1] = line.error(429, "You have reached your monthly limit.")
    assert failure_of("line.push", {"retries": 1}, to=line.user, text="Hi").type == "PermanentError"


def test_content_is_retried_until_it_is_ready(line):
    line.faults[1] = Reply(202)
    message_id = int(line.event(JPEG)["message"]["id"])
    outputs = outputs_of("line.content", {"retries": 1}, message_id=message_id)
    assert outputs == {"data": JPEG, "media_type": "image/jpeg"}


def test_an_id_stays_within_its_part_of_the_path(line):
    assert "404 Not Found" in failure_of("line.content", message_id="1/2?x").message
    assert line.requests[0].target == "/v2/bot/message/1%2F2%3Fx/content"
