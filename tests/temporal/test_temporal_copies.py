from tejun import TemporalRunner

FLOW = """
steps:
  - {id: ask, module: approval}
  - {id: render, module: template, inputs: {file: page.j2}, outputs: {text: text}}
"""


def test_included_files_travel_and_the_run_works_in_its_directory(folder, address):
    shared = folder.write("shared.yaml", "variables: {text: first}")
    steps = "[{id: ask, module: approval}, {id: save, module: file.write, inputs: {path: out.txt, content: '${text}'}}]"
    runner = TemporalRunner(
        folder.write("flows/flow.yaml", f"include: ../shared.yaml\ndirectory: .\nsteps: {steps}"), address
    )
    run_id = runner.run().run_id
    shared.unlink()
    runner.approve(run_id).raise_for_status()
    assert (folder / "flows/out.txt").read_text() == "first"


def test_templates_travel_with_the_run(folder, address):
    folder.write("flows/page.j2", "{% include 'end.j2' %}")
    end = folder.write("flows/end.j2", "first")
    runner = TemporalRunner(folder.write("flows/flow.yaml", FLOW), address)
    run_id = runner.run().run_id
    end.unlink()
    assert runner.approve(run_id).raise_for_status()["text"] == "first"
