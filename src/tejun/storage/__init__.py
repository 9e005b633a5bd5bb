"""The journal: the only code that runs SQL on it. docs/internals/journal.md describes the format."""
