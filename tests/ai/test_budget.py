import json

import pytest
from support.standins import Calls

from tejun import TaskRunner

PRICES = {"m": {"input": 1000, "output": 5000}}  # 0.2 for each call of 100 + 20 tokens


def ask(id="ask", **keys):
    return {
        "id": id,
        "module": "llm",
        **keys,
        "inputs": {"model": "gemini/m", "prompt": "Hi", **keys.get("inputs", {})},
    }


def run(budget, *steps):
    return TaskRunner({"budget": budget, "steps": list(steps)}).run()


def test_cost_is_given_per_call_step_and_run():
    result = run({"prices": PRICES}, ask("a", outputs={"usage": "usage"}), ask("b"))
    assert result["usage"] == {"input_tokens": 100, "output_tokens": 20, "cost": 0.2}
    assert [step.usage.cost for step in result.steps] == [0.2, 0.2]
    assert result.usage == (200, 40, 0.4)


@pytest.mark.parametrize("budget", [{"max_tokens": 240}, {"max_cost": 0.3, "prices": PRICES}])
def test_rejected_answers_count_and_a_spent_budget_ends_the_retries(services, budget):
    services.gemini.answers = [""]
    result = run(budget, ask(retries=9, retry_delay_seconds=0))
    assert (result.error.type, len(services.gemini.requests)) == ("BudgetExceeded", 2)


def test_a_model_without_a_price_is_not_free(services):
    result = run({"max_cost": 1, "prices": PRICES}, ask(inputs={"model": ["gemini/other", "gemini/m"]}))
    assert 'no price for "gemini/other"' in result.error.message
    assert not services.gemini.requests


def test_pictures_count_too(services):
    draw = {"id": "draw", "module": "image", "foreach": [1, 2], "inputs": {"model": "gemini/m", "prompt": "Snow"}}
    assert "budget is spent" in run({"max_tokens": 1}, draw).error.message
    assert len(services.gemini.requests) == 1


def test_sub_workflows_share_the_budget(services, folder):
    folder.write("inner.yaml", "steps: [{id: ask, module: llm, inputs: {model: gemini/m, prompt: Hi}}]")
    result = run({"max_tokens": 300}, ask(), {"id": "each", "workflow": "inner.yaml", "foreach": [1, 2, 3]})
    assert "360 tokens of max_tokens 300" in result.error.message
    assert len(services.gemini.requests) == 3


def test_an_agent_and_its_tools_share_the_budget(services, folder):
    folder.write("inner.yaml", "steps: [{id: ask, module: llm, inputs: {model: openai/m, prompt: Hi}}]")
    services.gemini.answers = [Calls(*[("inner", {})] * 5)]
    result = run({"max_cost": 0.5, "prices": PRICES}, ask(inputs={"tools": ["inner.yaml"]}))
    assert (len(services.gemini.requests), len(services.openai.requests)) == (1, 2)
    assert (result.error.type, result.steps[0].usage.input_tokens) == ("BudgetExceeded", 300)


def test_a_tools_own_budget_covers_each_call_of_it(services, folder):
    step = "{id: ask, module: llm, foreach: [1, 2], inputs: {model: openai/m, prompt: Hi}}"
    folder.write("inner.yaml", f"budget: {{max_tokens: 1}}\nsteps: [{step}]")
    services.gemini.answers = [Calls(("inner", {}), ("inner", {})), "Done."]
    assert run({"max_tokens": 9999}, ask(inputs={"tools": ["inner.yaml"]})).status == "succeeded"
    assert len(services.openai.requests) == 2


def test_what_was_spent_before_a_resume_counts(services, folder, tejun):
    flow = "budget: {max_tokens: %d}\nsteps: [{id: ask, module: llm, inputs: {model: gemini/m, prompt: Hi}}]"
    folder.write("flow.yaml", flow % 200)
    services.gemini.answers = ["", "", "At last."]
    assert "empty" in tejun("run", "flow.yaml").stderr
    assert "empty" in tejun("resume", "last").stderr
    assert "240 tokens of max_tokens 200" in tejun("resume", "last").stderr
    folder.write("flow.yaml", flow % 300)
    assert tejun("resume", "last").returncode == 0
    assert json.loads(tejun("show", "last", "--json").stdout)["usage"]["input_tokens"] == 300
