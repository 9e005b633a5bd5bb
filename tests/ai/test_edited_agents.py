"""A step whose tools have acted is protected from edits and advice as a step that acts is."""

import pytest
from support.standins import Calls

from tejun import ServiceRegistry, TaskRunner, WorkflowError, task

SEND = Calls(("send", {"text": "Hello"}))
ASK = {"id": "ask", "module": "approval"}


@pytest.fixture
def world(services, folder):
    class World:
        model, busy = services.openai, services.openai.error(429, "Busy.")

        def __init__(self):
            self.sent, self._registry = [], ServiceRegistry()
            task("send", registry=self._registry, idempotent=False)(lambda text: self.sent.append(text))

        def runner(self, *steps):
            return TaskRunner({"steps": list(steps)}, self._registry, store=True)

    return World()


def agent(name="agent", **keys):
    inputs = {"model": "openai/m", "prompt": "Greet ${default(item, 'all')}.", "tools": ["send"]}
    return {"id": name, "module": "llm", "inputs": inputs, **keys}


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_resume_refuses_once_it_is_renamed(world, has_ended):
    world.model.answers = [SEND, "Done." if has_ended else world.busy]
    run = world.runner(agent(), ASK).run()
    with pytest.raises(WorkflowError, match='"agent" has acted, but the workflow no longer has it'):
        world.runner(agent("greeter"), ASK).resume(run.run_id)
    assert world.sent == ["Hello"]


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_resume_refuses_once_its_list_is_reordered(world, has_ended):
    world.model.answers = [SEND, "Done.", world.busy] if has_ended else [SEND, world.busy]
    run = world.runner(agent(foreach=["a", "b"])).run()
    resumed = world.runner(agent(foreach=["b", "a"], max_concurrency=2)).resume(run.run_id)
    assert "the list has changed" in resumed.error.message
    assert world.sent == ["Hello"]


def test_the_advice_after_a_handler_has_acted_repeats_no_call(world):
    world.model.answers = [SEND, world.busy, "Done."]
    alert = {"id": "alert", "module": "send", "inputs": {"text": "It failed"}}
    runner = world.runner(agent(on_success="end", on_failure="alert"), alert)
    run = runner.run()
    with pytest.raises(WorkflowError, match=r"`from_step`: agent/#$"):
        runner.resume(run.run_id)
    runner.resume(run.run_id, from_step="agent/#").raise_for_status()
    assert world.sent == ["Hello", "It failed"]
    assert world.model.requests[-1].json["messages"][-1]["role"] == "tool"


def test_a_jump_back_is_refused_whichever_visit_has_acted(world):
    world.model.answers = [world.busy, SEND, world.busy, SEND, "Done."]
    result = world.runner(agent(on_failure="agent", max_visits=3)).run()
    assert 'came back to "agent@2"' in result.error.message
    assert world.sent == ["Hello"]


def test_going_back_before_a_first_visit_repeats_no_call_of_the_second(world):
    world.model.answers = [world.busy, SEND, world.busy, "Done."]
    runner = world.runner({"id": "first", "module": "set"}, agent(on_failure="agent", max_visits=3))
    runner.resume(runner.run().run_id, from_step="first").raise_for_status()
    assert world.sent == ["Hello"]
    assert world.model.requests[-1].json["messages"][-1]["role"] == "tool"


def test_an_edit_that_repeats_the_first_visit_is_refused_until_the_second_is_named(world):
    world.model.answers = [world.busy, SEND, world.busy, SEND, "Done."]
    step = agent(on_failure="agent", max_visits=3)
    run = world.runner(step).run()
    edited = world.runner(step | {"inputs": step["inputs"] | {"prompt": "Wave."}})
    assert edited.resume(run.run_id).error.again_from == "agent@2"
    assert world.sent == ["Hello"]
    edited.resume(run.run_id, from_step="agent@2").raise_for_status()
    assert world.sent == ["Hello", "Hello"]
