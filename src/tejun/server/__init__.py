"""`tejun serve`: one process that starts the workflows of a folder, and shows their runs.

`service` joins the folder of workflows, its triggers and the pool that executes runs. `web` puts them on HTTP,
with `api` and `pages`, and `main` runs the process.
All that must outlast the process is in the journal before anyone is told of it.
"""
