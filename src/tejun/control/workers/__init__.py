"""The processes in which a pool executes runs. Each has one run at a time, so whatever kills it costs only that run.

The pool talks to `crew`. `handle` is its end of a worker and `process` the worker's own, with `messages` between
them. `reserve` keeps the idle ones, and `recovery` decides what becomes of a run whose worker has died.
"""
