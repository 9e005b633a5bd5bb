"""`tejun serve`: one process that starts the workflows of a folder, and shows their runs.

`library` keeps the files loaded. Triggers and the `api` store runs through the `dispatcher`, which
executes a few at a time. `service` holds these together, `web` puts them on HTTP, and `main` runs the process.
All that must outlast the process is in the journal before anyone is told of it.
"""
