"""The one source of chance in a schedule, and the story of what came of it."""

import random
from collections import Counter

AT_COMMIT = ("kill before a commit", "kill after a commit", "power cut", "failed write", "full disk")
AT_CONNECT = ("no connection",)
AT_REQUEST = (
    "kill before an effect",
    "kill after an effect",
    "dropped request",
    "dropped reply",
    "5xx before an effect",
    "5xx after an effect",
    "refusal",
    "slow reply",
)
AT_THREAD = ("slow start", "cancellation", "graceful stop")
AT_REST = (
    "edit",
    "longer list",
    "reordered list",
    "renamed step",
    "renamed file",
    "moved project",
    "rotated secret",
    "resume from a draft",
)
AT_QUESTION = ("rejection", "double answer", "stale answer")
CONSEQUENCES = ("lost commits", "timeout", "settled as done", "settled as not done", "asked again", "edit undone")
"""These are not injected, but a simulation that never comes to them proves little."""

FAULTS = (*AT_COMMIT, *AT_CONNECT, *AT_REQUEST, *AT_THREAD, *AT_REST, *AT_QUESTION)
MOST_FAULTS = 8


class Dice(random.Random):
    """Unless it is given `kinds`, a schedule draws half of them, so that a rare one is not crowded out."""

    def __init__(self, seed, kinds=()):
        super().__init__(seed)
        self.story = []
        self.struck = Counter()
        self._kinds = set(kinds) or {kind for kind in FAULTS if self.chance(0.5)}
        self._left = self.randint(2, MOST_FAULTS)

    def chance(self, probability):
        return self.random() < probability

    def fault(self, kinds, probability, where=""):
        """One of `kinds`, which the caller must then inflict, or None."""
        if not (self._left and self.chance(probability) and (possible := [k for k in kinds if k in self._kinds])):
            return None
        self._left -= 1
        self.count(kind := self.choice(possible), where)
        return kind

    def count(self, kind, where=""):
        self.struck[kind] += 1
        self.tell(f"  ! {kind}" + (where and f": {where}"))

    def retract(self, kind):
        """For a fault that was drawn, and then had nothing to strike."""
        self.struck -= Counter([kind])
        self.tell("    (not possible just now)")

    def tell(self, line):
        self.story.append(line)
