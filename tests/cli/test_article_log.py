from tejun import ServiceRegistry, TaskRunner, task


def test_verbose_logs_banner_diagrams_attempts_and_summary(capsys):
    registry = ServiceRegistry()

    @task(registry=registry)
    def flaky(ctx):
        if ctx.attempt == 1:
            raise ValueError("rate limit")
        return {"title": "x"}

    step = {
        "id": "write",
        "module": "flaky",
        "retries": 1,
        "retry_delay_seconds": 0,
        "outputs": {"title": "title"},
    }
    workflow = {"workflow_name": "Blog", "description": "記事を書く", "steps": [step]}
    TaskRunner(workflow, registry=registry, verbose=True).run()
    stdout, rest = capsys.readouterr()
    assert stdout == ""
    for text in (
        "Blog",
        "記事を書く",
        "Before the run:\n\n```mermaid",
        "attempt 1/2 failed with ValueError: rate limit",
        "2 attempts",
        "After the run:\n\n```mermaid",
        "Run succeeded",
        "Variables set: title",
    ):
        _, found, rest = rest.partition(text)
        assert found == text
