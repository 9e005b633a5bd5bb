"""Tries the schema in yaml-language-server, which is what VS Code, Cursor and Neovim run."""

import json
import shutil
import subprocess
import textwrap
from itertools import count
from pathlib import Path

import pytest

from tejun import Catalog, ServiceRegistry, workflow_schema

SERVER = Path(__file__).parents[1] / "node/node_modules/yaml-language-server/bin/yaml-language-server"
# The server would otherwise fetch a public catalogue of schemas.
SETTINGS = {"yaml": {"schemaStore": {"enable": False}, "validate": True, "completion": True, "hover": True}}


class Editor:
    def __init__(self, process, folder):
        self.process, self.folder, self.numbers = process, folder, count(1)
        self.ask(
            "initialize", processId=None, rootUri=folder.as_uri(), capabilities={"workspace": {"configuration": True}}
        )
        self.send(method="initialized", params={})

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, wanted):
        while True:
            length = int(self.process.stdout.readline().partition(b":")[2])
            self.process.stdout.readline()
            message = json.loads(self.process.stdout.read(length))
            if "method" in message and "id" in message:
                sections = (message.get("params") or {}).get("items", [])
                self.send(id=message["id"], result=[SETTINGS.get(each["section"], {}) for each in sections])
            elif wanted(message):
                return message

    def ask(self, method, **params):
        self.send(id=(number := next(self.numbers)), method=method, params=params)
        return self.receive(lambda message: message.get("id") == number)["result"]

    def open(self, text):
        """Returns the document and the position of the `|` in it."""
        text = "# yaml-language-server: $schema=schema.json\n" + textwrap.dedent(text).lstrip("\n")
        uri, above = (self.folder / f"{next(self.numbers)}.yaml").as_uri(), text.partition("|")[0].split("\n")
        document = {"uri": uri, "languageId": "yaml", "version": 1, "text": text.replace("|", "")}
        self.send(method="textDocument/didOpen", params={"textDocument": document})
        return {"textDocument": {"uri": uri}, "position": {"line": len(above) - 1, "character": len(above[-1])}}

    def offers(self, text):
        return {item["label"] for item in self.ask("textDocument/completion", **self.open(text))["items"]}

    def underlines(self, text):
        uri = self.open(text)["textDocument"]["uri"]
        published = self.receive(lambda message: message.get("params", {}).get("uri") == uri)
        return [each["message"] for each in published["params"]["diagnostics"]]


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    if not (shutil.which("node") and SERVER.exists()):
        pytest.skip("needs node, and `npm install` in tests/node")

    def greet(name: str, times: int = 1, loud: bool = False) -> str: ...

    registry, folder = ServiceRegistry(), tmp_path_factory.mktemp("editor")
    registry.register_module("greet", greet)
    (folder / "schema.json").write_text(json.dumps(workflow_schema(Catalog(registry=registry))))
    with subprocess.Popen(["node", SERVER, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Editor(process, folder)
        finally:
            process.kill()


def test_completes_keys(editor):
    assert editor.offers("workflow_name: a\n|") >= {"steps", "inputs", "finally", "triggers"}
    assert editor.offers("steps:\n  - id: a\n    |") >= {"module", "retries", "on_failure", "foreach"}


def test_completes_task_names(editor):
    assert editor.offers("steps:\n  - id: a\n    module: |") >= {"greet", "http", "file.read"}


def test_completes_the_inputs_and_outputs_of_the_task_at_hand(editor):
    step = "steps:\n  - id: a\n    module: {}\n    {}:\n      |".format
    assert editor.offers(step("greet", "inputs")) == {"name", "times", "loud", "inputs of greet"}
    assert editor.offers(step("shell", "outputs")) == {"stdout", "stderr", "exit_code"}


def test_completes_choices(editor):
    assert editor.offers("steps:\n  - id: a\n    module: greet\n    isolation: |") >= {"none", "process"}


def test_explains_a_key(editor):
    hover = editor.ask("textDocument/hover", **editor.open("steps:\n  - id: a\n    ret|ries: 1"))
    assert "Extra attempts" in hover["contents"]["value"]


def test_underlines_mistakes_but_no_expression(editor):
    step = "steps:\n  - id: a\n    module: greet\n    inputs:\n      name: Ada\n      {}\n".format
    assert editor.underlines(step("times: ${initial_input.n}")) == []
    assert editor.underlines(step("tims: 1")) == ["Property tims is not allowed."]
    assert editor.underlines(step("times: few")) == ["Expected a number."]
