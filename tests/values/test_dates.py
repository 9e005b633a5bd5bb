import datetime
import time
from email.utils import format_datetime

import pytest
from hypothesis import given, strategies as st
from support.values import value_of

from tejun.language import ExpressionError


def formatted(date, format="%F %T", zone="UTC"):
    return value_of("format_date(date, format, zone)", date=date, format=format, zone=zone)


@pytest.mark.parametrize(
    ("date", "in_utc"),
    [
        ("Sun, 01 Mar 2026 20:00:00 JST", "2026-03-01 11:00:00"),
        ("Sun, 01 Mar 2026 20:00:00 GMT+0900", "2026-03-01 11:00:00"),
        ("Sun, 1 Mar 26 20:00 +0900 (JST)", "2026-03-01 11:00:00"),
        ("Sun, 01 Mar 2026 20:00:00 CST", "2026-03-02 02:00:00"),
        ("Sun Mar 01 2026 20:00:00 GMT+0900 (Japan Standard Time)", "2026-03-01 11:00:00"),
        ("Sun Mar  1 20:00:00 CET 2026", "2026-03-01 19:00:00"),
        ("Sunday, 01-Mar-26 20:00:00 GMT", "2026-03-01 20:00:00"),
        ("March 1, 2026 3:30 PM", "2026-03-01 15:30:00"),
        ("Sept. 3rd, 2026 at 12 a.m. PDT", "2026-09-03 07:00:00"),
        ("2025/7/3 8:30", "2025-07-03 08:30:00"),
        ("２０２６年３月１日（日） 午後3時5分", "2026-03-01 15:05:00"),
        ("2026-03-01 20:00:00.123456789+05:30", "2026-03-01 14:30:00"),
        ("2026-03-01T20:00 Asia/Tokyo", "2026-03-01 11:00:00"),
        ("20260301T200000Z", "2026-03-01 20:00:00"),
        ("2026-03-01+09:00", "2026-03-01 00:00:00"),
        ("25/12/2026", "2026-12-25 00:00:00"),
        (20250703, "2025-07-03 00:00:00"),
        ("20250703", "2025-07-03 00:00:00"),
        (20250703083000, "2025-07-03 08:30:00"),
        (1772395200, "2026-03-01 20:00:00"),
        ("1772395200", "2026-03-01 20:00:00"),
    ],
)
def test_a_date_is_read_whole(date, in_utc):
    assert formatted(date) == in_utc


@pytest.mark.parametrize(
    ("date", "words"),
    [
        ("01/02/2026", "either number could be the month"),
        ("Sun, 01 Mar 2026 20:00:00 IST", "just one time zone"),
        ("2026-03-01 20:00 CST", "several time zones"),
        ("2026-03-01 20:00 or later", "its end is not a time"),
        ("2026-03-01 15:00 AM", "half of the day"),
        ("2026-03-01 25:00", "no such time"),
        ("2026-02-30", "day"),
        (20251340, "month"),
        (2026, "may be a year"),
        ("45000", "a day or Unix time"),
        ("25122026", "a day or Unix time"),
        (True, "write the year first"),
        (None, "write the year first"),
    ],
)
def test_or_is_refused(date, words):
    with pytest.raises(ExpressionError, match=f"is not a date that can be read; .*{words}"):
        formatted(date)


@pytest.mark.parametrize("day", ["2026-03-01", "March 1, 2026", 20260301, datetime.date(2026, 3, 1)])
@pytest.mark.parametrize("zone", ["America/New_York", "Pacific/Kiritimati"])
def test_no_time_zone_moves_a_day(day, zone):
    assert formatted(day, zone=zone) == "2026-03-01 00:00:00"


def test_an_unknown_time_zone_is_named():
    with pytest.raises(ExpressionError, match='"Tokyo" is not a time zone'):
        formatted(0, zone="Tokyo")


def test_seconds_can_be_shown_as_a_time_of_day():
    assert formatted(36_000, "%H:%M") == "10:00"


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be changed here")
def test_the_machines_time_zone_changes_nothing():
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            assert formatted("2026-03-01T20:00:00Z", "%s %%s %c", None) == "1772395200 %s Sun Mar  1 20:00:00 2026"
            assert formatted("2026-03-01 20:00", "%s", None) == "1772395200"
            assert formatted("2026-03-01", "%s", "America/New_York") == "1772341200"
    finally:
        time.tzset()


ZONES = st.integers(-48, 56).map(lambda quarters: datetime.timezone(datetime.timedelta(minutes=15 * quarters)))


@given(st.datetimes(datetime.datetime(1975, 1, 1), datetime.datetime(2200, 1, 1), timezones=ZONES))
def test_every_spelling_of_an_instant_is_the_same_instant(moment):
    moment = moment.replace(microsecond=0)
    seconds = int(moment.timestamp())
    english = moment.strftime("%B %d, %Y %I:%M:%S %p GMT%z")
    for spelling in (moment, moment.isoformat(), format_datetime(moment), english, seconds, str(seconds)):
        assert formatted(spelling, "%s", "Asia/Tokyo") == str(seconds)
