import json
from pathlib import Path
from typing import Literal

import pytest

import tejun
from tejun import Catalog, load_workflow, parse_data, workflow_schema
from tejun.check.discovery import find_workflows

jsonschema = pytest.importorskip("jsonschema")
pydantic = pytest.importorskip("pydantic")


class Author(pydantic.BaseModel):
    age: int


class Post(pydantic.BaseModel):
    words: int = pydantic.Field(ge=1)
    authors: list[Author] | None = None


@pytest.fixture
def validator(registry):
    def search(words: str, limit: int = 10, exact: bool = False, order: Literal["new", "old"] = "new"): ...
    def publish(post: Post): ...

    registry.register_module("search", search)
    registry.register_module("publish", publish)
    schema = json.loads(json.dumps(workflow_schema(Catalog(registry=registry))))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


UNUSUAL = """
$schema: ./schema.json
x-shared: &shared {retries: "2", x-note: anything}
workflow_name: 2026
description:
tasks: os
inputs: {a: STRING, b: {type: integer, default: "3", enum: [3, 4]}, c: {}, d: }
defaults: {timeout_seconds: null, rate_limit: 1.5 / Seconds, cache: yes, isolation: Process, idempotent: 0}
budget: {max_cost: "1.5", prices: {m: {input: 1, output: "2"}}}
triggers:
  - {cron: "0 9 * * *", overlap: Queue}
  - {webhook: a, verify: line, secret: "${secrets.A}", if: true, batch: {quiet_seconds: 1}}
steps:
  - {<<: *shared, id: 1, module: search, inputs: {words: 5, limit: "${1 + 1}", exact: no, order: OLD}}
  - {id: b, module: search, inputs: {words: x, limit: "3", order: "${initial_input.a}"}, cache: {ttl_seconds: 5}}
  - {id: c, module: publish, inputs: {words: "${3}", authors: ["${initial_input.c}", {age: "${4}"}, {age: "5"}]}}
  - {id: d, module: publish, inputs: {post: "${initial_input.c}"}, on_success: [{when: true, goto: end}]}
  - {id: e, module: registered_by_the_host, foreach: [1], max_item_failures: Unlimited, retry_on: OSError}
  - {id: f, module: shell, inputs: {command: "${[1]}", env: null}, outputs: {stdout: out}}
  - {id: g, parallel: [{id: h, steps: []}, {id: i, needs: h, if: false, then: [], else: []}]}
finally: []
"""


def test_accepts_all_that_loads(validator, folder):
    load_workflow(folder.write("flow.yaml", UNUSUAL))
    shipped = find_workflows(Path(tejun.__file__).parent / "templates")
    assert shipped
    for path in ["flow.yaml", *shipped]:
        document = parse_data(Path(path).read_bytes(), "yaml")
        assert [(path, error.json_path, error.message) for error in validator.iter_errors(document)] == []


@pytest.mark.parametrize(
    "step",
    [
        "{id: a}",
        "{module: fail}",
        "{id: a, module: fail, retrys: 1}",
        "{id: a, module: fail, retries: -1}",
        "{id: a, module: fail, retries: '${n}'}",
        "{id: a, steps: [{id: b, module: fail, isolation: thread}]}",
        "{id: a, module: search, inputs: {limit: 1}}",
        "{id: a, module: search, inputs: {words: x, limt: 1}}",
        "{id: a, module: search, inputs: {words: x, limit: few}}",
        "{id: a, module: search, inputs: {words: x, order: best}}",
        "{id: a, module: publish, inputs: {words: 0}}",
        "{id: a, module: publish, inputs: {words: 1, authors: [{age: old}]}}",
    ],
)
def test_refuses_a_mistake(validator, step):
    assert not validator.is_valid(parse_data(f"steps: [{step}]", "yaml"))


def test_the_command_includes_the_tasks_of_an_unfinished_workflow(tejun, folder):
    folder.write("tasks.py", "from tejun import task\nprint('noise')\n@task\ndef greet(name: str):\n  'Say hello.'")
    folder.write("flow.yaml", "tasks: [tasks.py]")
    for arguments in (["flow.yaml"], ["--tasks", "tasks.py"]):
        step = json.loads(tejun("schema", *arguments).stdout)["definitions"]["step"]
        assert {"const": "greet", "description": "Say hello."} in step["properties"]["module"]["anyOf"]
    done = tejun("schema", "--tasks", "absent.py")
    assert (done.returncode, done.stdout) == (2, "")
