"""Who is told of a run's events, in any runtime."""

import os
import sys

from tejun.engine.events import Listener


def listeners_for(on_event: Listener | None, verbose: bool | None) -> list[Listener]:
    listeners = [on_event] if on_event else []
    if verbose or (verbose is None and sys.stderr and sys.stderr.isatty()):
        from tejun.console.verbose_log import VerboseLog

        listeners.append(VerboseLog())
    if any(name.startswith("OTEL_") for name in os.environ):
        from tejun.tracing import from_environment

        listeners += from_environment(on_event)
    return listeners
