import functools
import subprocess
import sys

import pytest

from tejun import TaskRunner

pydantic = pytest.importorskip("pydantic")


class Author(pydantic.BaseModel):
    name: str


class Post(pydantic.BaseModel):
    title: str = pydantic.Field(min_length=3)
    words: int = 300
    author: Author | None = None


class Receipt(pydantic.BaseModel):
    url: str
    views: int


@pytest.fixture(params=["function", "class"])
def publish(request, registry):
    def function(post: Post) -> Receipt:
        return {"url": f"/{post.title}", "views": "none" if post.title == "broken" else post.words}

    class Publisher:
        input_model, output_model = Post, Receipt

        def execute(self, inputs):
            return function(Post(**inputs))

    registry.register_module("publish", function if request.param == "function" else Publisher)


@pytest.fixture
def run(folder, registry, publish):
    def run(title, words):
        folder.write(
            "flow.yaml",
            """
            steps:
              - id: post
                module: publish
                retries: 2
                inputs:
                  title: ${initial_input.title}
                  words: ${initial_input.words}
                outputs: {views: views}
            """,
        )
        return TaskRunner("flow.yaml", registry=registry).run({"title": title, "words": words})

    return run


def test_inputs_are_converted_and_outputs_become_variables(run):
    assert run("Hello", "250")["views"] == 250


def test_a_bad_input_names_its_field_and_line_and_is_not_retried(run):
    result = run("Hello", "many")
    assert "words: Input should be a valid integer" in result.error.message
    assert result.error.location.startswith("flow.yaml:7:")
    assert result.steps[0].attempts == 1


def test_a_bad_result_names_its_field_and_step(run):
    error = run("broken", 1).error
    assert "does not fit Receipt: views:" in error.message
    assert error.location.startswith("flow.yaml:2:")


@pytest.mark.usefixtures("publish")
def test_check_validates_what_is_written_out(check_marked):
    check_marked("""
        steps:
          - {id: a, module: publish, inputs: {title: "${initial_input.t}", words: "12", other: 1}, outputs: {url: url}}
          - {id: b, module: publish, inputs: {title: Hello, author: {name: "${url}"}}}
          - {id: c, module: publish}  # <- missing-input
          - {id: d, module: publish, inputs: {title: Hello, word: 5}}  # <- unknown-input
          - id: e
            module: publish
            inputs:
              title: Hi  # <- wrong-type
              words: ${initial_input.n}
              author:
                name: [Ada]  # <- wrong-type
            outputs: {link: link}  # <- unknown-output
    """)


def test_pydantic_is_imported_only_by_those_who_use_it():
    program = """if True:
        import sys, tejun
        flow = {"steps": [{"id": "a", "module": "sleep", "inputs": {"seconds": 0}}]}
        assert tejun.check_workflow(flow) == [] and tejun.TaskRunner(flow).run().status == "succeeded"
        print([name for name in ("pydantic", "tejun.builtin.http", "difflib") if name in sys.modules])
    """
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_a_decorated_task_may_be_given_its_model_whole(check_marked, registry):
    def publish(post: Post):
        pass

    registry.register_module("publish", functools.wraps(publish)(lambda *given, **named: publish(*given, **named)))
    check_marked("""
steps:
  - {id: a, module: publish, inputs: {post: {title: Tea time}}}
  - {id: b, module: publish, inputs: {post: {title: T}}}  # <- wrong-type
""")


def test_a_result_that_allows_extra_fields_may_have_any_key(check_marked, registry):
    class Open(pydantic.BaseModel, extra="allow"):
        url: str

    def fetch() -> Open:
        return Open(url="/", views=1)

    registry.register_module("fetch", fetch)
    check_marked("steps: [{id: a, module: fetch, outputs: {views: n}}]\noutputs: {n: '${steps.a.outputs.views}'}")


def test_a_result_has_the_keys_that_a_run_gives_it(check_marked, registry):
    class Page(pydantic.BaseModel):
        page_url: str = pydantic.Field(alias="pageUrl")

        @pydantic.computed_field
        def length(self) -> int:
            return len(self.page_url)

    def fetch() -> Page:
        return Page(pageUrl="/tea")

    registry.register_module("fetch", fetch)
    good = "steps:\n  - {id: a, module: fetch, outputs: {page_url: url, length: n}}\n"
    check_marked(good + "  - {id: b, module: fetch, outputs: {pageUrl: url}}  # <- unknown-output")
    check_marked(good)
    assert TaskRunner("flow.yaml", registry=registry).run().variables == {"url": "/tea", "n": 4}
