"""The operator, who reads what tejun says, looks at the service, and does as the messages advise."""

import re

from tejun import TaskRunner, WorkflowError
from tejun.runtimes.errors import ArgumentNeeded

from .dice import AT_QUESTION
from .rules import LOST, Broken
from .service import PIN
from .tasks import REGISTRY
from .workflows import MAIN, arguments_of, steps_in


class Person:
    def __init__(self, dice, project, rules, **options):
        self._dice = dice
        self._project = project
        self._rules = rules
        self._options = options | {"registry": REGISTRY}
        self._store = self._run = self._first_runner = None
        self._drafts = {}
        """What the run had drafted when each question was first seen, by the question's id."""
        self._asked = set()
        self._answered = set()
        """The paths that were approved, and that nothing since has given tejun a reason to ask about again."""
        self._last_answered = None
        self._is_accepted = False

    def go_on(self, store, run, change):
        """Give the one command that the run calls for. `change` is what has just been done to the project."""
        self._store, self._run = store, run
        if change == "resume from a draft" and (run is None or run.unknown):
            self._dice.retract(change)
        if run is None:
            return self._start()
        for question in run.waiting:
            self._read(question)
        if change == "resume from a draft" and not run.unknown:
            drafts = [step["id"] for step in steps_in(self._project.documents[MAIN]) if "draft" in step["id"]]
            return self._resume(from_step=[self._dice.choice(drafts)])
        if run.status == "waiting":
            return self._resume() if change and self._dice.chance(0.8) else self._answer()
        if run.status == "interrupted" and self._dice.chance(0.5):
            self._dice.tell("the server takes the run up")
            return self._runner(pinned=True).prepare_resume(run.run_id, unattended=True).execute()
        if run.error and re.search("list has changed|inputs have changed", run.error.message) and self._project.undo:
            self._project.undo()
        return self._resume(**self._settle([each.path for each in run.unknown]))

    def forgive_loss(self):
        """A power cut may take a new run or an answer with it, if nothing has acted since."""
        self._is_accepted = False
        self.expect_questions()

    def expect_questions(self):
        self._answered.clear()

    def _start(self):
        if self._is_accepted:
            raise Broken(LOST, "the journal does not have the run that it accepted")
        self._dice.tell("run")
        self._first_runner = TaskRunner(self._project.file, store=self._store, **self._options)
        run = self._first_runner.prepare({"pin": PIN})
        self._is_accepted = True
        return run.execute()

    def _runner(self, pinned=False):
        return TaskRunner.of_run(self._run.run_id, self._store, pinned=pinned, **self._options)

    def _resume(self, from_step=(), done=()):
        flags = [*(f"--from {path}" for path in from_step), *(f"--done {path}" for path in done)]
        self._dice.tell(" ".join(["resume", *flags]))
        self._rules.license_repeats()
        if from_step or self._project.is_edited:
            self.expect_questions()
        try:
            run = self._runner().prepare_resume(self._run.run_id, from_step, done=done)
        except ArgumentNeeded as refusal:
            self._dice.tell(f"  refused: {refusal}")
            if "change its id back" in refusal.advice and self._project.undo:
                self._project.undo()
                return self._resume(from_step, done)
            if "handler" in refusal.problem and not from_step:
                return self._resume(refusal.values, done)
            raise
        return run.execute()

    def _settle(self, paths):
        choices = {"from_step": [], "done": []}
        for path in paths:
            key = arguments_of(self._latest(path).inputs).get("key")
            took_effect = bool(self._rules.effects[key])
            self._dice.count("settled as done" if took_effect else "settled as not done", f"{path}, which is {key}")
            choices["done" if took_effect else "from_step"].append(path)
        return choices

    def _latest(self, path):
        return [each for each in self._store.attempts(self._run.run_id, path) if each.path == path][-1]

    def _read(self, question):
        if question.path in self._answered:
            raise Broken(LOST, f"{question.path} was approved, and asks again though nothing has changed")
        if question.id not in self._drafts:
            self._drafts[question.id] = self._latest(question.path.replace("ask", "draft")).outputs["json"]
            if question.path in self._asked:
                self._dice.count("asked again", question.path)
            self._asked.add(question.path)

    def _answer(self):
        question = self._dice.choice(self._run.waiting)
        closed = [each for each in self._drafts if each not in {waiting.id for waiting in self._run.waiting}]
        earlier = {
            "double answer": [each for each in closed if each == self._last_answered],
            "stale answer": [each for each in closed if each != self._last_answered],
        }
        fault = self._dice.fault([kind for kind in AT_QUESTION if earlier.get(kind, True)], 0.4 if closed else 0.1)
        if fault in earlier:
            return self._answer_late(self._dice.choice(earlier[fault]))
        self._dice.tell(f"{'reject' if fault else 'approve'} {question.path}: {self._drafts[question.id]['text']}")
        result = self._approve(question.id, reject=bool(fault))
        if not fault:
            self._answered.add(question.path)
        return result

    def _answer_late(self, question_id):
        self._dice.tell(f"approve a question that is closed: {self._drafts[question_id]['text']}")
        try:
            return self._approve(question_id)
        except WorkflowError as refusal:
            if f"question {question_id}" not in str(refusal):
                raise
            self._dice.tell("  refused")
            return None

    def _approve(self, question_id, reject=False):
        draft, self._last_answered = self._drafts[question_id], question_id
        if not reject:
            self._rules.approved[draft["key"]].add(draft["text"])
        self._first_runner.store = self._store  # An answer goes on from the run's copy, whichever runner gives it.
        return self._first_runner.approve(self._run.run_id, question=question_id, reject=reject)
