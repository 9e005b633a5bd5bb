"""A program in the style of the engine that tejun grew out of: classes, a registry, jumps and a diagram."""

import subprocess
import sys

WORKFLOW = """
workflow_name: 日記
description: メモから記事を作る
steps:
  - id: write
    module: Diarist
    retries: 1
    retry_delay_seconds: 0
    config: {enabled: true}
    inputs:
      texts: ${initial_input.texts}
    outputs: {title: entry_title}
    on_success: end
    on_failure: report
  - id: report
    module: Diarist
    inputs:
      texts: ["失敗: ${last_error_message}"]
    on_success: end
"""

PROGRAM = """
from tejun import TaskRunner, WorkflowVisualizer, service_registry

class DiaristTask:
    def __init__(self, config=None):
        self.config = config or {}

    def execute(self, inputs):
        return {"title": inputs.get("texts", [])[0]}

    @classmethod
    def get_module_info(cls):
        return {"name": "Diarist", "inputs": {"texts": "List[str]"}, "outputs": {"title": "str"}}

service_registry.register_module("Diarist", DiaristTask)
runner = TaskRunner("diary.yaml")
assert runner.run(initial_inputs={"texts": ["晴れ"]}) == {"initial_input": {"texts": ["晴れ"]}, "entry_title": "晴れ"}
assert runner.run(initial_inputs={"texts": []})["last_error_message"] == "list index out of range"
WorkflowVisualizer.print_to_console("diary.yaml", runner.context)
"""


def test_it_runs_as_written(folder):
    folder.write("diary.yaml", WORKFLOW)
    printed = subprocess.check_output([sys.executable, folder.write("main.py", PROGRAM)], encoding="utf-8")
    assert printed.startswith("```mermaid\n")
    assert "Diarist" in printed
