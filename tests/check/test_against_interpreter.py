"""Sets `maybe-unset` against real runs of generated workflows.

Reads that may be unset stand in `log` steps that go on after failing, so one does not hide the next.
Pass `--hypothesis-profile long -s` for a longer run with its counts.
"""

from hypothesis import given, strategies as st

from tejun import Context, ServiceRegistry, TaskRunner, check_workflow, load_workflow

PATTERNS = 40
VARIABLES = ["a", "b", "c", "d"]


class Generator:
    """Every choice is drawn from Hypothesis, so a failing workflow shrinks to a small one."""

    def __init__(self, draw):
        self.draw = draw
        self.count = 0
        self.ids, self.conditions, self.used = [], [], set()
        self.reads_errors = self.chance(0.15)
        self.reads_to_skip = self.between(0, 4)
        self.is_long = self.chance(0.2)

    def chance(self, probability):
        return self.draw(st.sampled_from(range(100))) >= 100 * (1 - probability)

    def between(self, least, most):
        return self.draw(st.sampled_from(range(least, most + 1)))

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def workflow(self):
        document = {
            "inputs": {"p": "boolean", "q": "boolean", "n": "integer", "mode": {"enum": ["x", "y"]}},
            "variables": {"flag": self.chance(0.5)},
            "steps": self.sequence(0, VARIABLES),
        }
        if self.chance(0.35):
            document["finally"] = self.sequence(1, VARIABLES, cleanup=True)
        document["outputs"] = {"result": self.read()}
        return document

    def new_id(self):
        self.count += 1
        return f"s{self.count}"

    def test(self, cleanup):
        status = self.pick("succeeded", "succeeded", "failed", "skipped", "pending")
        tests = [
            f"initial_input.{self.pick('p', 'q')}",
            f"initial_input.n {self.pick('>', '<=', '==', '!=', '<')} {self.pick(1, 2)}",
            f'initial_input.mode == "{self.pick("x", "y")}"',
            "flag",
            f"default({self.pick(*VARIABLES)}, false)",
        ]
        if self.ids:
            tests += [f'steps.{self.pick(*self.ids)}.status {self.pick("==", "==", "!=")} "{status}"'] * 3
        if self.ids and self.reads_errors:
            tests.append(f'default(last_error_step, "") == "{self.pick(*self.ids)}"')
        if cleanup:
            tests += [f'run.status == "{self.pick("succeeded", "failed", "cancelled")}"'] * 3
        return self.pick(*tests)

    def condition(self, cleanup=False):
        if self.conditions and self.chance(0.4):
            return self.pick("{}", "{}", "not ({})").format(self.pick(*self.conditions))
        form = self.pick("{}", "{}", "{}", "not ({})", "{} and {}", "{} or {}")
        self.conditions.append(form.format(self.test(cleanup), self.test(cleanup)))
        return self.conditions[-1]

    def read(self):
        if self.reads_errors:  # Only once, and nothing else: a read that fails sets it.
            self.reads_to_skip -= 1
            return "${last_error_message}" if self.reads_to_skip == -1 else "."
        names = [*sorted(self.used), *(f"steps.{name}.outputs" for name in self.ids[-2:])] or ["flag"]
        name, other = self.pick(*names), self.pick(*names)
        guard = self.condition()
        forms = [name] * 4 + [f"{name} if {guard} else 0", f"({guard}) and {name}", f"default({other}, {name})"]
        return f"${{{self.pick(*forms)}}}"

    def probe(self, cleanup=False):
        step = {"id": self.new_id(), "module": "log", "inputs": {"message": self.read()}, "on_failure": "continue"}
        return step | ({"if": self.condition(cleanup)} if self.chance(0.6) else {})

    def filler(self):
        step = {"id": self.new_id(), "module": "log", "inputs": {"message": "."}}
        return step | ({"if": self.condition()} if self.chance(0.05) else {})

    def sequence(self, depth, names, cleanup=False):
        steps, jumpers = [], []
        for _ in range(self.between(1, 5 - depth)):
            jumpers.append(self.step(depth, names, cleanup))
            steps.append(jumpers[-1])
            steps += [self.filler() for _ in range(self.between(0, 20) if self.is_long and not depth else 0)]
            steps += [self.probe(cleanup) for _ in range(self.pick(0, 1, 1, 2))]
        ids = [step["id"] for step in steps]
        for step, below in zip(steps, [*ids[1:], "end"], strict=True):
            step["on_success"], step["max_visits"] = below, 3
        for step in jumpers:
            later = ids[ids.index(step["id"]) + 1 :]
            target = lambda later=later: self.pick(*(ids if self.chance(0.3) else later), "end")  # noqa: E731
            if self.chance(0.25):
                rule = {"when": self.condition(cleanup), "goto": target()}
                step["on_success"] = [rule, {"goto": step["on_success"]}]
            elif self.chance(0.1):
                step["on_success"] = self.pick(*later, "end")
            if self.chance(0.55):
                step["on_failure"] = self.pick("continue", target())
        return steps

    def branches(self, depth, names, cleanup):
        """Unordered branches may not share a variable, so a branch takes those of the last one only by needing it."""
        steps, owners = [], {}
        for _ in range(self.between(2, 4)):
            own = [self.pick(*names)]
            step = self.probe(cleanup) if steps and self.chance(0.35) else self.step(depth, own, cleanup)
            needs = {each["id"] for each in steps if self.chance(0.4)} | {owners[n] for n in own if n in owners}
            owners |= dict.fromkeys(own, step["id"])
            steps.append(step | {"needs": sorted(needs)} | ({"on_failure": "continue"} if self.chance(0.3) else {}))
        return steps

    def step(self, depth, names, cleanup):
        step = {"id": self.new_id()}
        kinds = ["work"] * 6 + ["set", "set", "fail"] + ["then", "steps", "parallel"] * (2 - depth if depth < 2 else 0)
        kind, name = self.pick(*kinds), self.pick(*names)
        if kind == "then" or self.chance(0.7 if kind == "fail" else 0.3):
            step["if"] = self.condition(cleanup)
        if self.chance(0.1):
            step["foreach"] = "${range(initial_input.n)}"
            step["max_item_failures"] = self.pick(0, 0, "unlimited")
        elif self.chance(0.12):
            step["while"] = self.pick("index < 2", "index < initial_input.n", f"not default({name}, false)", "flag")
        if kind == "work":
            step |= {"module": "work", "outputs": {"value": name}}
            if names is VARIABLES and self.chance(0.2):
                step["outputs"]["other"] = "flag"
        elif kind == "set":
            name = "flag" if names is VARIABLES and self.chance(0.5) else name
            step |= {"module": "set", "inputs": {name: self.chance(0.5)}}
        elif kind == "fail":
            step["module"] = "fail"
        elif kind == "parallel":
            step |= {"parallel": self.branches(depth + 1, names, cleanup), "fail_fast": self.chance(0.5)}
            step["max_concurrency"] = self.pick(1, 1, 4)
        else:
            step[kind] = self.sequence(depth + 1, names, cleanup)
            if kind == "then" and self.chance(0.6):
                step["else"] = self.sequence(depth + 1, names, cleanup)
        if kind in ("steps", "parallel") and self.chance(0.08):
            step["timeout_seconds"] = 0.02
        if kind in ("work", "set"):
            self.used.add(name)
        self.ids.append(step["id"])
        return step | {"recovers": self.chance(0.15), "max_visits": 3}


class Trial:
    """Runs a workflow under random patterns, and notes where a value was read unset."""

    def __init__(self, workflow, random):
        self.random = random
        self.unset = set()
        self.registry = ServiceRegistry()
        self.registry.register_module("work", self.work)
        self.runner = TaskRunner(workflow, registry=self.registry, verbose=False, on_event=self.watch)
        self.has_timeout = any(step.timeout_seconds for step in workflow.all_steps.values())

    def work(self, ctx: Context):
        if self.has_timeout and self.random.random() < 0.05:
            ctx.sleep(0.03)
        if self.random.random() < self.failure_rate:
            raise RuntimeError("no luck")
        return {"value": self.random.random() < 0.5, "other": self.random.random() < 0.5}

    def watch(self, event):
        if event.kind == "step_started" and self.random.random() < self.cancel_rate:
            self.run.cancel()
        if event.kind == "step_finished":
            self.note(event.failure)

    def note(self, failure):
        if failure and failure.type == "UnsetError":
            self.unset.add(failure.location)

    def once(self):
        choice = self.random.choice
        self.failure_rate, self.cancel_rate = choice([0, 0.15, 0.3, 0.6]), choice([0, 0, 0, 0.2])
        inputs = {
            "p": choice([True, False]),
            "q": choice([True, False]),
            "n": choice([0, 1, 2, 3]),
            "mode": choice("xy"),
        }
        self.run = self.runner.prepare(inputs)
        self.note(self.run.execute().error)


@st.composite
def workflows(draw):
    return Generator(draw).workflow()


def compare(document, random):
    """The places that `check` reports, and those where some run read an unset value."""
    workflow = load_workflow(document)
    trial = Trial(workflow, random)
    findings = check_workflow(workflow, registry=trial.registry)
    reported = {str(each.at) for each in findings if each.rule == "maybe-unset"}
    for number in range(PATTERNS * 5):
        if number >= PATTERNS and reported <= trial.unset:
            break
        trial.once()
    return reported, trial.unset


def test_every_unset_read_that_a_run_makes_was_reported():
    confirmed = []

    @given(workflows(), st.randoms(use_true_random=True))
    def attempt(document, random):
        reported, happened = compare(document, random)
        assert happened <= reported
        confirmed.extend(place in happened for place in reported)

    attempt()
    print(f"{len(confirmed)} findings, {confirmed.count(False)} unconfirmed")
    assert len(confirmed) > 50
    # A checker that reported every read would pass the above. Random patterns miss a few rare paths.
    assert confirmed.count(False) < len(confirmed) * 0.15
