from pathlib import Path
from typing import ClassVar

from tejun import sdk


class InboxDriver(sdk.EventDriver):
    def tick(self, now):
        for path in sorted(Path(self.trigger["inbox"]).glob(self.trigger["pattern"])):
            file = {"name": path.name, "path": str(path)}
            for event in self.events(file, file):
                self.fire(event, key=path.name)  # With a key, a file starts one run, even across restarts.
        super().tick(now)


class Inbox(sdk.EventTrigger):
    keys: ClassVar = {
        "inbox": sdk.Key("string", "Start a run for each new file in this folder.", required=True),
        "pattern": sdk.Key("string", "Which files count.", default="*"),
    }
    source = "file"
    fields: ClassVar = {"file": ("name", "path")}
    driver = InboxDriver

    def check(self, workflow):
        if "/" in self["pattern"]:
            at = self.node.find("pattern").at
            yield sdk.Diagnostic(at, "bad-pattern", "a pattern holds no folder", "name the folder under `inbox`")
