import threading
from pathlib import Path

import pytest
from support.http_server import HttpServer, Reply


@pytest.fixture(autouse=True)
def template(use_template):
    use_template("daily-digest")


class News:
    """Lists `count` items, newest first and four to a page."""

    def __init__(self, count):
        self.count, self.broken, self.on_item = count, set(), lambda: None

    def __call__(self, request):
        if request.path == "/items":
            page, ids = int(request.query["page"][0]), range(self.count, 0, -1)
            items = [{"id": id} for id in ids[page * 4 - 4 : page * 4]]
            return Reply(json={"items": items, "next_page": page + 1 if page * 4 < self.count else None})
        self.on_item()
        id = int(request.path.rpartition("/")[2])
        return Reply(404) if id in self.broken else Reply(json={"title": f"T{id}", "summary": "S", "url": "U"})


def titles(result):
    return Path(result["outputs"]["digest"]).read_text("utf-8").splitlines()[::4]


def test_each_day_has_only_what_earlier_days_did_not_see(run):
    news = News(9)
    news.broken = {5}
    with HttpServer(news) as server:
        first = run(url=server.url)
        news.count, news.broken = 11, set()
        second, third = run(url=server.url), run(url=server.url)
    assert titles(first) == ["T9", "T8", "T7", "T6", "T4", "T3", "T2", "T1"]
    assert first["outputs"]["failed"] == 1
    assert titles(second) == ["T11", "T10", "T5"]
    assert third["outputs"] == {"new": 0, "failed": 0, "digest": None}


def test_five_items_are_read_at_a_time(run):
    news, together, places = News(15), threading.Barrier(5, timeout=60), threading.Semaphore(5)
    had_a_place = []

    def wait_for_four_more():
        had_a_place.append(places.acquire(blocking=False))
        together.wait()
        places.release()

    news.on_item = wait_for_four_more
    with HttpServer(news) as server:
        assert run(url=server.url)["outputs"]["new"] == 15
    assert had_a_place == [True] * 15


def test_nothing_counts_as_seen_if_the_digest_cannot_be_written(run, folder):
    folder.write("digests", "a file in the folder's way")
    with HttpServer(News(2)) as server:
        assert run(url=server.url)["status"] == "failed"
        (folder / "digests").unlink()
        assert titles(run(url=server.url)) == ["T2", "T1"]


def test_it_runs_on_its_sample_api(run, sample_api):
    assert titles(run(url=sample_api()))[-23:] == [f"Story {id}" for id in range(23, 0, -1)]
