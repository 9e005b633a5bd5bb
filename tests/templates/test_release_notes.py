import re

import pytest
from support.git import commit, git


@pytest.fixture(autouse=True)
def repository(use_template):
    use_template("release-notes")
    git("init")
    commit("Start the project")


def notes(folder):
    return re.sub(r" \([0-9a-f]{7,}\)", "", (folder / "RELEASE_NOTES.md").read_text("utf-8"))


def test_without_a_tag_it_takes_the_whole_history(run, folder):
    assert run()["outputs"]["commits"] == 1
    assert notes(folder) == "# Release notes\n\n1 commit, by Test.\n\n## Other changes\n\n- Start the project\n"


def test_commits_since_the_last_tag_are_sorted_into_sections(run, folder):
    git("tag", "v1")
    for message in [
        "feat(cli): 日本語 help",
        "Fix <b> in `a_b` and *c*",
        "chore: bump\n\nBREAKING CHANGE: yes",
    ]:
        commit(message)
    git("tag", "v2")
    run()
    assert notes(folder).split("\n\n")[1:] == [
        "3 commits since v1, by Test.",
        *("## Breaking changes", "- bump"),
        *("## Added", "- cli: 日本語 help"),
        *("## Fixed", "- Fix \\<b\\> in `a_b` and \\*c\\*\n"),
    ]


@pytest.mark.parametrize("since", ["v9", "--output=stray"])
def test_an_unknown_start_fails_and_writes_nothing(run, folder, since):
    result = run(since=since)
    assert result["error"]["step"] == "history"
    assert since in result["error"]["message"]
    assert not [*folder.path.glob("stray*"), *folder.path.glob("RELEASE_NOTES.md")]
