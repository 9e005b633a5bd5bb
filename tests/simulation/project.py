"""The project's files and secrets, and what people change in them while a run is at rest."""

import copy
import json
import os

from .dice import AT_REST
from .service import SECRET_MARK
from .workflows import MAIN, arguments_of, steps_in


class Project:
    def __init__(self, dice, folder, documents):
        self.folder = folder / "project"
        self.file_name = MAIN
        self.documents = copy.deepcopy(documents)
        self.is_edited = False
        self.undo = None
        """Takes back the one edit that tejun may refuse."""
        self._dice = dice
        self._has_risked = False
        self.folder.mkdir()
        os.chdir(self.folder)
        self._save()
        self._set_secrets("old")

    @property
    def file(self):
        return self.folder / self.file_name

    @property
    def home(self):
        return self.folder / ".tejun"

    def meddle(self):
        """Perhaps change something. Returns the kind of fault."""
        steps = [step for document in self.documents.values() for step in steps_in(document)]
        lists = [step["foreach"] for step in steps if "foreach" in step]
        # Inside another loop, or around several steps, some could act in each order, and then neither would do.
        simple = [step["foreach"] for step in self.documents[MAIN]["steps"] if "foreach" in step and "module" in step]
        is_there = self.file_name == MAIN
        obstacles = {
            "edit": not is_there,
            "longer list": not (is_there and lists),
            "reordered list": not (is_there and simple) or self._has_risked,
            "renamed step": not is_there or self._has_risked,
            "renamed file": not is_there or self.undo,
            "resume from a draft": not any(step["id"].startswith("draft") for step in steps_in(self.documents[MAIN])),
        }
        match fault := self._dice.fault([kind for kind in AT_REST if not obstacles.get(kind)], 0.4):
            case "edit":
                self._edit(steps)
            case "longer list":
                elements = self._dice.choice(lists)
                elements.append(f"z{len(elements)}")
            case "reordered list":
                elements = self._dice.choice(simple)
                self._risk(lambda: _swap(elements), lambda: _swap(elements))
            case "renamed step":
                name = self._dice.choice([step["id"] for step in steps if step["id"][1:].isdigit()])
                self._dice.tell(f"    {name} is now {name}b")
                self._risk(lambda: _rename(steps, name, f"{name}b"), lambda: _rename(steps, f"{name}b", name))
            case "renamed file":
                self.file.rename(self.folder / "renamed.json")
                self.file_name = "renamed.json"
            case "moved project":
                self.folder = self.folder.rename(f"{self.folder}-moved")
                os.chdir(self.folder)
            case "rotated secret":
                self._set_secrets(f"new{len(self._dice.story)}")
        if fault in ("edit", "longer list", "reordered list", "renamed step"):
            self.is_edited = True
            self._save()
        return fault

    def _edit(self, steps):
        sent = [arguments_of(step.get("inputs", {})) for step in steps if step["id"] not in ("look", "send")]
        worded = [each for each in sent if "wording" in each.get("text", "")]
        if worded and self._dice.chance(0.5):
            self._dice.choice(worded)["text"] += "!"
        else:
            self.documents[MAIN]["variables"]["wording"] += " again"

    def _risk(self, change, change_back):
        def undo():
            self._dice.count("edit undone")
            change_back()
            self._save()
            self.undo = None

        change()
        self.undo, self._has_risked = undo, True

    def _save(self):
        for name, document in self.documents.items():
            (self.file if name == MAIN else self.folder / name).write_text(json.dumps(document))

    def _set_secrets(self, version):
        os.environ.update(SIM_KEY=f"key-{SECRET_MARK}-{version}", SIM_TOKEN=f"token-{SECRET_MARK}-{version}")


def _swap(elements):
    elements[:2] = elements[1::-1]


def _rename(steps, old, new):
    for step in steps:
        step.update({name: new for name in ("id", "on_failure") if step.get(name) == old})
