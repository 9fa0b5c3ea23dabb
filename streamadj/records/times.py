"""Durations as people type them."""

import re

from streamadj.errors import StreamadjError

_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_UNITS = {"ms": 0.001, "sec": 1, "min": 60} | {
    spelling: seconds for unit, seconds in _SECONDS.items() for spelling in (unit[0], unit, unit + "s")
}
_PART = r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*"


def parse_duration(text: str) -> float:
    """The seconds in a duration. Any number but 0 needs its unit.

    Examples
    --------
    >>> parse_duration("28d"), parse_duration("1h 30min"), parse_duration("0")
    (2419200.0, 5400.0, 0.0)
    """
    typed = re.sub(r"M\b", "month", text).strip().lower()  # 3M is as likely months as minutes.
    if typed == "0":
        return 0.0
    parts = re.findall(_PART, typed) if re.fullmatch(f"(?:{_PART})+", typed) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise StreamadjError(f"{text!r} is not a duration: give a number and a unit, as in 90s, 15m, 12h, 28d or 2w")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    """A duration in the largest unit, up to days, that divides it.

    Examples
    --------
    >>> format_duration(2419200), format_duration(90)
    ('28d', '90s')
    """
    unit = next((unit for unit in "dhm" if seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:.12g}{unit}"
