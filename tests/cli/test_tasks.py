import pytest


@pytest.fixture(autouse=True)
def _own_tasks(folder):
    folder.write(
        "tasks.py",
        '''
        from typing import Literal, TypedDict
        from tejun import service_registry, task

        class Posted(TypedDict):
            url: str

        @task("Post")
        def post(text: str, tags: list[str], tone: Literal["dry", "warm"] = "dry", ctx=None) -> Posted:
            """Post a text.

            Not safe to retry.
            """

        class Writer:
            def execute(self, inputs): ...

            @classmethod
            def get_module_info(cls):
                return {"description": "記事を書く", "inputs": {"notes": "str | None"}, "outputs": {"title": "str"}}

        service_registry.register_module("Writer", Writer)
        ''',
    )


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_list_has_ones_own_tasks_and_the_built_in_ones(tejun):
    listed = rows(tejun("tasks", "--tasks", "tasks.py").stdout)
    assert listed[:2] == ["Post Post a text.", "Writer 記事を書く"]
    assert {"http", "shell", "approval"} <= {row.split()[0] for row in listed}


def test_a_function_is_described_from_its_signature(tejun):
    page = rows(tejun("tasks", "Post", "--tasks", "tasks.py").stdout)
    expected = [
        "Not safe to retry.",
        "tags array of string required",
        'tone "dry" or "warm" "dry"',
        "url string",
    ]
    assert set(expected) <= set(page)
    assert not any(row.startswith("ctx") for row in page)


def test_markdown_describes_every_task(tejun):
    page = tejun("tasks", "--markdown", "--tasks", "tasks.py").stdout
    assert "## `Writer`\n\n記事を書く\n\n| Input | Type |\n|---|---|\n| `notes` | str \\| None |" in page
    assert "## `shell`" in page


def test_an_unknown_name_gets_the_nearest(tejun):
    done = tejun("tasks", "shel")
    assert done.returncode == 2
    assert 'did you mean "shell"?' in done.stderr


def test_a_file_that_fails_to_import_is_explained(tejun, folder):
    folder.write("broken.py", "import absent_module")
    done = tejun("tasks", "--tasks", "broken.py")
    assert done.returncode == 2
    assert "broken.py:1" in done.stderr
