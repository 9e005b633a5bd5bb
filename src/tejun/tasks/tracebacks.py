"""The part of a traceback that is the user's own."""

import os

from tejun.language import shown_path


def user_traceback(error: BaseException) -> str:
    """The last few frames outside tejun and the standard library, as `file:line in name` and source."""
    import sysconfig
    import traceback

    ours, stdlib = os.path.dirname(os.path.dirname(__file__)) + os.sep, sysconfig.get_path("stdlib") + os.sep

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    installed = [frame for frame in frames if "site-packages" in frame.filename]
    own = [frame for frame in frames if frame not in installed and not frame.filename.startswith((stdlib, "<frozen"))]
    return "\n".join(
        f"{shown_path(frame.filename)}:{frame.lineno} in {frame.name}" + (f"\n    {frame.line}" if frame.line else "")
        for frame in (own or installed)[-3:]
    )
