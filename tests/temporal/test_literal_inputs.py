from tejun import TemporalRunner, TemporalWorker

TASKS = """
from tejun import task

@task("sql")
def own_sql(query: str): return {"query": query}

@task(literal="script")
def remote(script: str): return {"script": script}
"""
FLOW = """
steps:
  - {id: a, module: sql, foreach: [1, 2, 3], inputs: {query: "select ${item}"}, outputs: {query: queries}}
  - {id: b, module: remote, inputs: {script: "cd ${HOME:-x}"}, outputs: {script: script}}
"""


def test_the_workers_tasks_say_which_inputs_are_literal(folder, server):
    with TemporalWorker(server.address, tasks=[folder.write("tasks.py", TASKS)], grace_seconds=0):
        result = TemporalRunner(folder.write("flow.yaml", FLOW), server.address, slice_size=2).run()
    assert result.variables == {"queries": ["select 1", "select 2", "select 3"], "script": "cd ${HOME:-x}"}
