"""When a cron expression next comes round."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError


def next_time(cron: str, timezone: str, after: float) -> datetime:
    """The first scheduled moment later than the Unix time `after`. Raises `ValueError` if there is none.

    A fixed time that the clocks skip comes when they jump, and one that they repeat comes only the first time.
    """
    if len(cron.split()) != 5:  # cronsim would take the first of six for seconds.
        raise ValueError(f'"{cron}" is not a usable schedule: it needs five fields')
    try:
        zone = ZoneInfo(timezone)
    except (LookupError, OSError, ValueError):
        raise ValueError(f'no time zone is named "{timezone}"') from None
    try:
        # Started within a repeated hour, cronsim offers that hour's first pass again.
        return next(each for each in CronSim(cron, datetime.fromtimestamp(after, zone)) if each.timestamp() > after)
    except (CronSimError, StopIteration) as error:
        raise ValueError(f'"{cron}" is not a usable schedule: {str(error).lower() or "it never comes"}') from None
