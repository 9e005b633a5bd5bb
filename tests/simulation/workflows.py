"""Generates a project's workflows. Each step that has an effect names it by a `key`, which no edit changes."""

import itertools

from .machine import TIMEOUT_SECONDS
from .service import URL

MAIN = "flow.json"
MAX_DEPTH = 2

_ERRAND = {
    "inputs": {"key": {"type": "string"}, "text": {"type": "string"}},
    "defaults": {"retries": 1, "retry_delay_seconds": 0},
    "steps": [
        {"id": "look", "module": "safe", "inputs": {"key": "safe/errand", "text": "${initial_input.text}"}},
        {
            "id": "send",
            "module": "act",
            "inputs": {"key": "${initial_input.key}", "text": "${initial_input.text}", "token": "${secrets.SIM_KEY}"},
        },
    ],
}


def generate(dice):
    """Each file's document, by its name."""
    generator = _Generator(dice)
    main = {"inputs": {"pin": {"type": "string", "secret": True}}, "variables": {"wording": "first"}, "steps": []}
    tokens = ["${secrets.SIM_KEY}", "${initial_input.pin}", "${env.SIM_TOKEN}"]
    if dice.chance(0.15):
        inputs = {"url": f"{URL}/login", "json": {"token": "${initial_input.pin}"}}
        main["steps"].append(
            {"id": "login", "module": "http", "secret": True, "inputs": inputs, "outputs": {"json": "session"}}
        )
        tokens.append("${session.token}")
    if dice.chance(0.5):
        main["id"] = "simulated"
    main["steps"] += generator.steps(_Place("", tokens))
    return {MAIN: main | generator.cleanup(_Place("", tokens[:3]))} | generator.files


def steps_in(holder):
    """All the steps of a document or a block, however deep."""
    for name in ("steps", "then", "else", "parallel", "finally"):
        for step in holder.get(name, ()):
            yield step
            yield from steps_in(step)


def arguments_of(inputs):
    """What the service gets from a step with these inputs."""
    return inputs.get("json", inputs)


class _Place:
    """`suffix` tells apart the rounds of the loops around a step, and `tokens` are the secrets that it can read."""

    def __init__(self, suffix, tokens, depth=0):
        self.suffix, self.tokens, self.depth = suffix, tokens, depth

    def inside(self, suffix="", depth=1):
        return _Place(self.suffix + suffix, self.tokens, self.depth + depth)


class _Generator:
    def __init__(self, dice):
        self.files = {}
        self._dice = dice
        self._numbers = itertools.count(1)

    def steps(self, place, most=2):
        return [step for _ in range(self._dice.randint(1, most)) for step in self._with_handler(place)]

    def cleanup(self, place):
        return {"finally": [{"id": self._id()} | self._effect(place)]} if self._dice.chance(0.25) else {}

    def _with_handler(self, place):
        step = self._step(place)
        match self._dice.choice(["none"] * 6 + ["alert", "fallback", "continue", "again"]):
            case "alert":
                handler = {"id": self._id()} | self._effect(place)
            case "fallback" if "module" in step:
                handler = {"id": self._id(), "recovers": True} | self._effect(place)
            case "continue" if "module" in step:
                return [step | {"on_failure": "continue"}]
            case "again" if "module" in step and "foreach" not in step and "while" not in step:
                return [step | {"on_failure": step["id"], "max_visits": 3}]
            case _:
                return [step]
        return [{"id": self._id(), "steps": [step | {"on_success": "end", "on_failure": handler["id"]}, handler]}]

    def _step(self, place):
        dice, step = self._dice, {"id": self._id()}
        may_loop = "index" not in place.suffix and place.suffix.count("/") < 2  # An inner loop would hide `index`.
        match dice.choice(["once"] * 6 + ["foreach", "foreach", "while"]) if may_loop else "once":
            case "foreach":
                name = f"item{next(self._numbers)}"
                step |= {"foreach": ["x", "y"], "as": name, "max_concurrency": dice.choice([1, 2])}
                place = place.inside(f"/${{{name}}}", depth=0)
            case "while":
                step["while"] = "index < 2"
                place = place.inside("/${index}", depth=0)
        shapes = [self._effect] * 5 + [self._approval, self._approval, self._agent]
        if place.depth < MAX_DEPTH and dice.chance(0.4 / (1 + place.depth)):
            shapes = [self._group, self._branches, self._parallel, self._parallel, self._sub_workflow]
        return step | dice.choice(shapes)(place)

    def _effect(self, place, kind=None, text="${wording}"):
        dice = self._dice
        kind = kind or dice.choice(["act", "act", "act", "safe", "unsaid"])
        inputs = {"key": self._key(kind, place), "text": text}
        if dice.chance(0.4):
            inputs["token"] = dice.choice(place.tokens)
        if kind != "unsaid" and dice.chance(0.25):
            method = "PUT" if kind == "safe" else "POST"
            return {
                "module": "http",
                "inputs": {"url": f"{URL}/effect", "method": method, "json": inputs},
            } | self._care()
        return {"module": kind, "inputs": inputs} | self._care()

    def _care(self):
        choices = [{}, {}, {"retries": 2}, {"timeout_seconds": TIMEOUT_SECONDS}]
        return self._dice.choice([*choices, choices[2] | choices[3]])

    def _approval(self, place):
        """The question does not show the draft, so only what the answer covers can keep the two together."""
        number = next(self._numbers)
        send = self._effect(place, "act", f"${{text{number}.text}}")
        arguments = arguments_of(send["inputs"])
        arguments["key"] = arguments["key"].replace("act", "act-approved")
        inputs = {"url": f"{URL}/draft", "method": "PUT", "json": {"key": arguments["key"], "text": "${wording}"}}
        draft = {"id": f"draft{number}", "module": "http", "inputs": inputs, "outputs": {"json": f"text{number}"}}
        return {"steps": [draft, {"id": f"ask{number}", "module": "approval"}, {"id": self._id()} | send]}

    def _agent(self, place):
        if (tool := self._dice.choice(["act", "act", "errand.json"])) == "errand.json":
            self.files[tool] = _ERRAND
        prompt = " ".join(self._key("act", place) for _ in range(self._dice.randint(1, 2)))
        inputs = {"model": "openai/stand-in", "base_url": URL, "api_key": "${secrets.SIM_KEY}"}
        return {"module": "llm", "inputs": inputs | {"prompt": prompt, "tools": [tool]}} | self._care()

    def _group(self, place):
        return {"steps": self.steps(place.inside())} | self._dice.choice([{}, {"timeout_seconds": TIMEOUT_SECONDS}])

    def _branches(self, place):
        condition = self._dice.choice(["wording != ''", "wording == ''"])
        return {"if": condition, "then": self.steps(place.inside(), 1), "else": self.steps(place.inside(), 1)}

    def _parallel(self, place):
        return {"parallel": [self._step(place.inside()) for _ in range(2)], "fail_fast": self._dice.chance(0.7)}

    def _sub_workflow(self, place):
        name = f"child{next(self._numbers)}.json"
        inner = _Place("${place}", ["${secrets.SIM_KEY}"], place.depth + 1)
        variables = {each: f"${{initial_input.{each}}}" for each in ("place", "wording")}
        self.files[name] = {"variables": variables, "steps": self.steps(inner)} | self.cleanup(inner)
        return {"workflow": name, "inputs": {"place": place.suffix, "wording": "${wording}"}}

    def _id(self):
        return f"s{next(self._numbers)}"

    def _key(self, kind, place):
        return f"{kind}-{next(self._numbers)}{place.suffix}"
