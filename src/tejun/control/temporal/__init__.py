"""The client's side of Temporal: starts, follows, answers and cancels the runs that workers carry out."""

import tejun.runtimes.temporal  # noqa: F401  (It says how to install the extra, if that is missing.)
