import json
from pathlib import Path

import pytest
from support.http_server import DROP, Reply
from support.one_step import failure_of, outputs_of, run_step
from support.standins import LOST, PNG

from tejun import Context, TaskRunner, service_registry


@pytest.fixture
def hatena(services):
    return services.hatena


def post(hatena, **inputs):
    return {"blog": hatena.blog, "title": "Snow", "content": "It fell.", **inputs}


def test_publish(hatena):
    outputs = outputs_of("hatena.publish", **post(hatena, categories=["日記", "a&b"]))
    [entry] = hatena.entries
    assert (entry.title, entry.draft, entry.categories) == ("Snow", False, ["日記", "a&b"])
    assert entry.content.startswith("It fell.\n\n<!-- tejun:")
    assert outputs == {"url": entry.url, "edit_url": f"{hatena.url}/hanako/{hatena.blog}/atom/entry/1"}
    assert hatena.key not in str(hatena.requests)


def test_a_draft_stays_a_draft_and_is_made_once(hatena):
    hatena.faults[2] = LOST
    outputs_of("hatena.publish", {"retries": 1}, **post(hatena, draft=True))
    assert [entry.draft for entry in hatena.entries] == [True]


def test_markup_stays_text_and_control_characters_go(hatena):
    title = "</title><b>A & B</b>\x00\x1b\ud83d\r\n]]> 🌸"
    outputs_of("hatena.publish", **post(hatena, title=title, content="<p>a\x0b&amp;b</p>\n"))
    assert hatena.entries[0].title == "</title><b>A & B</b> ]]> 🌸"
    assert hatena.entries[0].content.startswith("<p>a&amp;b</p>\n")


@pytest.mark.parametrize(
    ("blog", "owner"),
    [("https://{}/", "hanako"), (" taro/{} ", "taro"), ("https://blog.hatena.ne.jp/taro/{}/atom", "taro")],
)
def test_the_blog_may_be_named_as_hatenas_pages_show_it(hatena, blog, owner):
    hatena.owner = owner
    outputs_of("hatena.publish", **post(hatena, blog=blog.format(hatena.blog)))
    assert len(hatena.published) == 1


@pytest.mark.parametrize("number", [1, 2, 3, 4])
@pytest.mark.parametrize("fault", [LOST, DROP, Reply(429), Reply(500), Reply(body="<html>Maintenance"), "late 502"])
def test_a_fault_at_any_request_leaves_one_entry(hatena, number, fault):
    late = fault == "late 502"
    hatena.faults[number] = (lambda request: hatena.serve(request) and Reply(502)) if late else fault
    result = run_step("hatena.publish", {"retries": 1}, **post(hatena))
    assert result.steps[0].attempts == 2
    assert [entry.url for entry in hatena.entries] == [result.outputs["all"]["url"]]
    assert hatena.published


def test_a_list_that_lags_costs_a_spare_draft_but_no_second_post(hatena):
    hatena.lag = 1
    hatena.faults = {2: LOST, 6: LOST}
    outputs = outputs_of("hatena.publish", {"retries": 2}, **post(hatena))
    assert hatena.requests[5].method == "PUT"
    assert ([entry.url for entry in hatena.published], len(hatena.entries)) == ([outputs["url"]], 2)


def test_a_blog_that_drops_the_comment_gets_one_draft_and_nothing_public(hatena):
    hatena.keeps_comments = False
    failure = failure_of("hatena.publish", {"retries": 2}, **post(hatena))
    assert "dropped the comment" in failure.message
    assert [entry.draft for entry in hatena.entries] == [True]


def test_a_long_blog_is_read_through_only_once(hatena):
    for number in range(20):
        hatena.add(f"Earlier {number}", "Text")
    outputs_of("hatena.publish", **post(hatena))
    assert [request.method for request in hatena.requests] == ["GET", "GET", "GET", "POST", "GET", "PUT"]


def test_a_resume_brings_its_draft_up_to_date(hatena):
    def runner(content):
        step = {"id": "post", "module": "hatena.publish", "inputs": post(hatena, content=content, draft=True)}
        Path("flow.json").write_text(json.dumps({"steps": [step]}))
        return TaskRunner("flow.json", store=True)

    hatena.faults[2] = LOST
    run_id = runner("First try.").run().run_id
    runner("Second try.").resume(run_id).raise_for_status()
    assert [(entry.draft, entry.content[:11]) for entry in hatena.entries] == [(True, "Second try.")]


def test_a_resume_finds_the_entry_behind_newer_ones(hatena):
    hatena.faults[4] = LOST
    runner = TaskRunner({"steps": [{"id": "post", "module": "hatena.publish", "inputs": post(hatena)}]}, store=True)
    run_id = runner.run().run_id
    for number in range(20):
        hatena.add(f"Later {number}", "Text")
    assert runner.resume(run_id).status == "succeeded"
    assert [entry.title for entry in hatena.entries].count("Snow") == 1


def test_the_same_post_is_made_again_by_another_run_or_another_call(hatena):
    outputs_of("hatena.publish", **post(hatena))
    ctx = Context()
    for _ in range(2):
        service_registry.get_module("hatena.publish")(ctx=ctx, **post(hatena))
    assert len(hatena.published) == 3


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"api_key": "my-password"}, "not the password"),
        ({"user": "hanako@mail.example"}, "not a Hatena ID"),
        ({"blog": "hanako"}, "a domain such as"),
        ({"blog": "other.hatenablog.example"}, "404"),
        ({"content": "\x00 "}, "`content` is empty"),
    ],
)
def test_a_bad_post_is_not_retried(hatena, inputs, message):
    failure = failure_of("hatena.publish", {"retries": 1}, **post(hatena, **inputs))
    assert (failure.type, hatena.entries) == ("PermanentError", [])
    assert message in failure.message


def test_upload_takes_bytes_or_a_path(hatena, folder):
    folder.write("a.png", PNG)
    assert outputs_of("hatena.upload", data=PNG, title="雪 <1>") == {"url": "https://fotolife.example/1.png"}
    outputs_of("hatena.upload", data="a.png")
    assert hatena.photos == [(PNG, "image/png", "雪 <1>"), (PNG, "image/png", "")]


def test_upload_goes_to_the_blogs_folder_unless_told_otherwise(hatena):
    outputs_of("hatena.upload", data=PNG)
    outputs_of("hatena.upload", data=PNG, folder="旅 & <海>")
    outputs_of("hatena.upload", data=PNG, folder="")
    assert hatena.folders == ["Hatena Blog", "旅 & <海>", None]
