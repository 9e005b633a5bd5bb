import base64
import re
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest

NOTES = "雨の日に、古い喫茶店で本を読む\n\n窓際の席に座った。\n\n持ち物:\n・文庫本\n・傘\n"


@pytest.fixture(autouse=True)
def template(use_template, monkeypatch):
    for name in ("THUMBNAIL", "APPROVAL", "BLOG_MODE", "BLOG_MODEL", "BLOG_IMAGE_MODEL"):
        monkeypatch.delenv(name, raising=False)
    use_template("line-to-blog")


def page_of(result, folder):
    (page,) = (page for page in (folder / "site").iterdir() if page.as_uri() == result["outputs"]["url"])
    return page.read_text("utf-8")


def card_text(page):
    card = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", page)[1])
    return [text.text for text in ElementTree.fromstring(card).findall(".//{*}text")]


def statuses(result):
    return {step["id"]: step["status"] for step in result["steps"]}


def test_the_sample_notes_become_a_page_that_says_no_model_wrote_it(run, folder):
    result = run()
    page = page_of(result, folder)
    assert "<h1>A slow Sunday along the Kamo River</h1>" in page
    assert "<h2>Breakfast</h2>" in page
    assert "<li>a paperback</li>" in page
    assert " ".join(card_text(page)) == "A slow Sunday along the Kamo River"
    assert "No model wrote this text" in page
    assert "no model wrote this post" in result["log"]
    assert result["outputs"]["url"] in result["log"]


def test_the_sample_is_found_from_another_folder(run, use_template, folder):
    (folder / "notes.txt").unlink()
    use_template("line-to-blog", into="blog")
    assert run("blog/workflow.yaml")["status"] == "succeeded"


def test_notes_are_stored_once_and_can_be_used_by_id(run, folder):
    folder.write("mine.txt", "One\n\nTwo\n\nThree\n")
    run(notes="mine.txt")
    run(notes="mine.txt")
    with closing(sqlite3.connect(folder / "messages.db")) as database:
        assert database.execute("SELECT id, text FROM messages").fetchall() == [
            (1, "One"),
            (2, "Two"),
            (3, "Three"),
        ]
    result = run(message_ids="[2, 3]")
    assert (result["outputs"]["title"], statuses(result)["import_notes"]) == ("Two", "skipped")


@pytest.mark.parametrize(
    "saved", [NOTES.encode(), NOTES.replace("\n", "\r\n").encode("utf-16")], ids=["utf-8", "windows"]
)
def test_japanese_notes_however_they_are_saved(run, folder, saved):
    folder.write("mine.txt", saved)
    page = page_of(run(notes="mine.txt"), folder)
    assert '<html lang="ja">' in page
    assert "<p>持ち物:</p><ul><li>文庫本</li><li>傘</li></ul>" in page
    assert card_text(page) == ["雨の日に、古い喫茶店で本を", "読む"]


def test_notes_stay_text_in_the_page_and_the_card(run, folder):
    folder.write("mine.txt", '<b> & "$title"\n\n<script>alert(1)</script>\n\n- <i>\n\n# <u>')
    page = page_of(run(notes="mine.txt"), folder)
    assert not re.search("<(b|i|u|script)>", page)
    assert card_text(page) == ['<b> & "$title"']


def test_a_first_line_too_long_for_a_title_is_kept_in_the_body(run, folder):
    line = "word " * 40 + "last"
    folder.write("mine.txt", line)
    result = run(notes="mine.txt")
    assert result["outputs"]["title"].endswith("word…")
    assert f"<p>{line}</p>" in page_of(result, folder)


def test_a_title_keeps_its_emoji_and_is_not_repeated(run, folder):
    folder.write("mine.txt", "Lab\u3000day 👩‍🔬 \n\nIt worked.")
    result = run(notes="mine.txt")
    assert result["outputs"]["title"] == "Lab day 👩‍🔬"
    assert "<p>Lab" not in page_of(result, folder)


def test_a_variable_turns_the_thumbnail_off(run, folder):
    result = run(env={"THUMBNAIL": "off"})
    assert statuses(result)["add_thumbnail"] == "skipped"
    assert "<img" not in page_of(result, folder)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"notes": "missing.txt"}, "no file"),
        ({"notes": "empty.txt"}, "is empty"),
        ({"message_ids": [9]}, "no user"),
    ],
)
def test_a_failure_before_the_user_is_known_is_still_reported(run, folder, inputs, cause):
    folder.write("empty.txt", "\n \n")
    result = run(**inputs)
    assert (result["status"], statuses(result)["handle_error"]) == ("failed", "succeeded")
    assert cause in result["error"]["message"]
    assert "could not be finished" in result["log"]
