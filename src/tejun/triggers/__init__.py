"""The kinds of trigger, one to a file, and what drives them. `tejun.language.triggers` has their index."""
