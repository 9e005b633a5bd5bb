import json

from support.standins import Calls

from tejun import TaskRunner


def test_write_and_review_revises_with_the_critique_and_falls_back(services, copy_template, folder):
    copy_template("write-and-review")
    services.gemini.answers = [
        "Rough.",
        {"approved": False, "problems": "it is too rough."},
        services.gemini.error(503, "Overloaded."),
        {"approved": True, "problems": ""},
    ]
    services.anthropic.answers = ["Polished."]
    result = TaskRunner("workflow.yaml").run({"model": "gemini/m", "fallback": "anthropic/m", "brief": "A haiku"})
    assert (result.raise_for_status().outputs["rounds"], result.outputs["approved"]) == (2, True)
    assert (folder / "draft.md").read_text() == "Polished."
    assert len(services.gemini.requests[0].json["contents"]) == 1
    asked = [message["content"] for message in services.anthropic.requests[0].json["messages"]]
    assert asked == ["A haiku", "Rough.", "Revise it. The editor says it is too rough."]


def test_the_agent_uses_both_tools(provider, copy_template):
    copy_template("agent")
    provider.answers = [
        Calls(("search_products", {"word": "Green"})),
        Calls(("quote", {"code": "T1", "quantity": 3})),
        "4,200 yen.",
    ]
    result = TaskRunner("workflow.yaml").run({"model": provider.model})
    assert result.raise_for_status().outputs == {"answer": "4,200 yen.", "tokens": 360}
    assert b"sencha" in provider.requests[1].body
    assert json.dumps('"total": 4200')[1:-1].encode() in provider.requests[2].body


def test_a_workflow_test_can_withhold_the_environments_key(services, folder, tejun):
    folder.write("ask.yaml", "steps: [{id: ask, module: llm, inputs: {model: gemini/m, prompt: Hi}}]")
    case = "{name: no key, real: [ask], env: {GEMINI_API_KEY: null}, expect: {error: GEMINI_API_KEY is not set}}"
    folder.write("ask.test.yaml", f"workflow: ask.yaml\ntests: [{case}]")
    assert tejun("test", "ask.test.yaml", env=services.env).returncode == 0
    assert not services.gemini.requests
