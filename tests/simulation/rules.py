"""What must hold whatever happens. It is judged by what the service and the person saw."""

from collections import Counter, defaultdict
from string import Template

from .service import SECRET_MARK
from .workflows import MAIN, arguments_of, steps_in

TWICE = "nothing acts twice"
LOST = "nothing accepted is lost"
UNAPPROVED = "nothing is done under an approval of other values"
LEAKED = "no secret is stored or printed"


class Broken(AssertionError):
    def __init__(self, rule, problem):
        super().__init__(f"{rule}: {problem}")
        self.rule = rule


class Rules:
    """A breach is kept for `check`, as tejun would take an exception in a task for that task's failure."""

    def __init__(self, documents):
        self.effects = Counter()
        self.approved = defaultdict(set)
        """For each key, the texts that the person has read and approved."""
        self.has_failed = set()
        """The ids of the steps that tejun has reported as failed."""
        self._unlicensed = set()
        self._breaches = []
        steps = [step for document in documents.values() for step in steps_in(document)]
        repeating = [step for step in steps if "module" in step and ("retries" in step or "max_visits" in step)]
        self._may_repeat = {_stem(key) for step in repeating for key in _keys_of(step)}

    def note_effect(self, effect):
        key = effect.key
        self.effects[key] += 1
        if key.startswith("act") and self.effects[key] > 1:
            self._breaches.append(Broken(TWICE, f"{key} took effect again"))
        if key.startswith("unsaid") and key in self._unlicensed and _stem(key) not in self._may_repeat:
            self._breaches.append(Broken(TWICE, f"{key} is not known to be safe, and was repeated unasked"))
        if key.startswith("act-approved") and effect.text not in self.approved[key]:
            self._breaches.append(Broken(UNAPPROVED, f'{key} sent "{effect.text}", not one of {self.approved[key]}'))
        self._unlicensed.add(key)

    def license_repeats(self):
        """A step that is not known to be safe may repeat after a person's resume, or if its record was lost."""
        self._unlicensed.clear()

    def look_for_secrets(self, where, content):
        if (at := content.find(SECRET_MARK.encode())) >= 0:
            self._breaches.append(Broken(LEAKED, f"{where} has {content[max(at - 80, 0) : at + 40]}"))

    def check(self):
        if self._breaches:
            raise self._breaches[0]

    def check_end(self, documents):
        """The run has succeeded with these workflows."""
        for choices in effects_due(documents, self.has_failed):
            if not any(self.effects[key] for key in choices):
                raise Broken(LOST, f"the run succeeded without {' or '.join(choices)}")


def effects_due(documents, has_failed=()):
    return list(_due(documents, documents[MAIN], {}, has_failed))


def _due(documents, holder, names, has_failed):
    """For each effect that a document or block owes, the keys that would do."""
    branch = "else" if holder.get("if") == "wording == ''" else "then"
    steps = {step["id"]: step for part in ("steps", "parallel", "finally", branch) for step in holder.get(part, ())}
    handlers = {step.get("on_failure") for step in steps.values() if step.get("on_failure") != step["id"]}
    for step in steps.values():
        if step["id"] in handlers or (step.get("on_failure") == "continue" and step["id"] in has_failed):
            continue
        handler = steps.get(step.get("on_failure"), {})
        instead = _keys_of(handler, names) if handler.get("recovers") else []
        for inner in _rounds(step, names):
            if "workflow" in step:
                place = Template(step["inputs"]["place"]).substitute(inner)
                yield from _due(documents, documents[step["workflow"]], {"place": place}, has_failed)
            yield from ([key, *instead] for key in _keys_of(step, inner))
            yield from _due(documents, step, inner, has_failed)


def _rounds(step, names):
    if "foreach" in step:
        return [names | {step["as"]: element} for element in step["foreach"]]
    return [names | {"index": index} for index in range(2)] if "while" in step else [names]


def _keys_of(step, names=None):
    arguments = arguments_of(step.get("inputs", {}))
    written = "" if step["id"].startswith("draft") else arguments.get("prompt") or arguments.get("key", "")
    return Template(written).safe_substitute(names or {}).split()


def _stem(key):
    return key.partition("/")[0].partition("$")[0]
