"""Runs workflows in this process, with threads for tasks and SQLite for the journal."""
