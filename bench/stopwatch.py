"""Run a command, and write its exit code, seconds and peak memory in bytes to a file: stopwatch.py FILE COMMAND...

A child's peak memory starts from its parent's, so the parent has to be as small as this.
"""

import os
import sys
import time

report, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
seconds = time.perf_counter() - started
with open(report, "w") as file:
    print(
        os.waitstatus_to_exitcode(status),
        seconds,
        usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        file=file,
    )
