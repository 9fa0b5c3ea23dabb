"""Time zones, for times that have none or that name theirs by letters."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from streamadj.errors import StreamadjError

_OFFSET = r"(?:utc|gmt)?(?:([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?)?|z"
_SEASONS = [timedelta(days=days) for days in (0, -91, 91, -182, 182)]


def parse_zone(name: str) -> tzinfo:
    """A zone from its name in the IANA database, in any letter case, or from its offset.

    Examples
    --------
    >>> print(parse_zone("europe/berlin"), parse_zone("UTC-7"), parse_zone("+05:30"))
    Europe/Berlin UTC-07:00 UTC+05:30
    """
    typed = name.strip().lower().replace(" ", "_")
    if offset := re.fullmatch(_OFFSET, typed):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == typed:
                return ZoneInfo(known)
    raise StreamadjError(f"{name!r} is not a time zone; give one such as America/Los_Angeles, or an offset as in UTC-7")


def utc_offset(local: datetime, letters: str, zones: Sequence[tzinfo]) -> timedelta | None:
    """How far a clock is ahead of UTC, or None if its letters belong to none of the zones.

    Without letters it is in the first zone, and an hour that comes twice is the earlier. An offset takes any letters.

    Examples
    --------
    >>> zones = [parse_zone("America/New_York")]
    >>> [str(utc_offset(datetime(2024, 11, 3, 1, 30), letters, zones)) for letters in ("", "est", "pdt")]
    ['-1 day, 20:00:00', '-1 day, 19:00:00', 'None']
    """
    for zone in zones:
        # Some programs write the winter's letters all year, with the winter's offset.
        for season in _SEASONS:
            for fold in (0, 1):
                clock = (local + season).replace(tzinfo=zone, fold=fold)
                if letters in ("", str(clock.tzname()).lower()) or isinstance(zone, timezone):
                    return clock.utcoffset()
    return None
