"""Times as people write them, read a column at a time. A time without a zone is UTC, unless one is given."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.records.batch import TIME
from streamadj.records.columns import TimeFormat
from streamadj.records.zones import utc_offset

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_TIME = np.iinfo(np.int64).min
_UNKNOWN_ZONE = NO_TIME + 1
_SECOND = 1_000_000
_QUARTER_HOUR = 900 * _SECOND
_DAY = 86_400 * _SECOND
_EARLIEST, _LATEST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("1000", "9999"))
_SPREADSHEET_EPOCH = 25_569
"""The number that spreadsheets give to 1970-01-01."""

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], f"{number}", f"{number:02}")
}
_NUMBER = r"^[+-]?\d{1,20}(\.\d*)?(e[+-]?\d{1,2})?$"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_CLOCK = r"(?P<H>\d\d?)(?::(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?)? ?(?P<half>[ap]m)?"
_OFFSET = r"(?P<sign>[+-])(?P<zH>\d\d?):?(?P<zM>\d\d)?(?: [a-z]{2,5}| \([a-z ]+\))?"
_ZONE = rf" ?(?:(?:z|utc|gmt)? ?{_OFFSET}|(?P<letters>z|[a-z]{{2,5}}))?"
_AT = rf"(?:(?:t|,? +(?:at )?){_CLOCK}{_ZONE})?"
_DAY_FIRST = r"(?P<d>\d\d?)[-/.](?P<m>\d\d?)[-/.](?P<y>\d{4}|\d\d)" + _AT
_MONTH_FIRST = r"(?P<m>\d\d?)[-/.](?P<d>\d\d?)[-/.](?P<y>\d{4}|\d\d)" + _AT
_YYYYMMDD = r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)"
_DIGITS: dict[TimeFormat, str] = {"yyyy": r"(?P<y>\d{4})", "yyyymm": r"(?P<y>\d{4})(?P<m>\d\d)", "yyyymmdd": _YYYYMMDD}
_PERIODS = (r"(?P<y>\d{4})[-/m](?P<m>\d\d?)", r"(?P<m>[a-z]+|\d\d?)[.,]?[-/ ](?P<y>\d{4})")
_LAYOUTS = (
    r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)" + _AT,
    _WEEKDAY + r"(?P<m>[a-z]+) +(?P<d>\d\d?) " + _CLOCK + _ZONE + r" (?P<y>\d{4})",
    _WEEKDAY + r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[ -](?P<m>[a-z]+)[.,]?[ -](?P<y>\d{4}|\d\d)" + _AT,
    _WEEKDAY + r"(?P<m>[a-z]+)\.? +(?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})" + _AT,
    _YYYYMMDD + r"t(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)" + _ZONE,
    *_PERIODS,
)


class Times(NamedTuple):
    micros: Integers
    """Since the epoch; ``NO_TIME`` where the time is missing or unreadable."""
    unreadable: Mask
    ambiguous: Mask
    """Those of the unreadable that are one date with the day first and another with the month first."""
    unknown_zone: Mask
    """Those of the unreadable whose zone is named by letters that none of the given zones has."""


def parse_times(column: pa.Array, form: TimeFormat = "auto", zones: Sequence[tzinfo] = ()) -> Times:
    """Read a column of timestamps, or of trimmed strings. No value's reading depends on another's.

    Examples
    --------
    >>> parse_times(pa.array(["1 Jan 2013", "2013-01-01T01:00+01:00", "1356998400000"])).micros // 1_000_000
    array([1356998400, 1356998400, 1356998400])
    """
    micros, ambiguous = _standard(column, zones), np.zeros(len(column), bool)
    if micros is None:
        micros, ambiguous = _written(pc.utf8_lower(column).fill_null(""), form, zones)
    readable = (micros >= _EARLIEST) & (micros < _LATEST)
    unreadable = mask(column.is_valid()) & ~readable
    return Times(np.where(readable, micros, NO_TIME), unreadable, ambiguous, micros == _UNKNOWN_ZONE)


def plausible_formats(column: pa.Array) -> list[TimeFormat]:
    """The formats that a whole column of strings may be in; empty if the format makes no difference to it.

    Examples
    --------
    >>> plausible_formats(pa.array(["01/02/2024"])), plausible_formats(pa.array(["01/02/2024", "13/02/2024"]))
    (['day-first', 'month-first'], ['day-first'])
    """
    column = pc.utf8_lower(column.drop_null())
    numbers = column.filter(pc.match_substring_regex(column, _NUMBER)).cast(pa.float64()).to_numpy()
    if len(numbers) and (formats := _formats_of(numbers, most=len(numbers) > len(column) / 2)):
        return formats
    day, month = (_dates(column, layout, [UTC]) for layout in (_DAY_FIRST, _MONTH_FIRST))
    if np.array_equal(day, month):
        return []
    only_day, only_month = (np.any((a != NO_TIME) & (b == NO_TIME)) for a, b in ((day, month), (month, day)))
    if only_day == only_month:
        return ["day-first", "month-first"]
    return ["day-first" if only_day else "month-first"]


def mask(flags: pa.Array) -> Mask:
    """Arrow's flags as NumPy's, null being false."""
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def _formats_of(numbers: NDArray[np.float64], most: bool) -> list[TimeFormat]:
    """What numbers may be, other than seconds since 1970. Years may be few, among dates that are known better."""

    def nearly_all(first: int, last: int) -> bool:  # A 0 or a 9999 may stand for an unknown date.
        return bool(np.mean((numbers >= first) & (numbers < last + 1)) >= 0.8)

    if nearly_all(1500, 2199):
        return ["yyyy"] if np.all(numbers % 1 == 0) else ["yyyy", "seconds"]
    if most and nearly_all(1800_01, 2199_12) and np.mean(numbers % 100 <= 12) >= 0.8:
        return ["yyyymm"]
    if most and nearly_all(1800_01_01, 2199_12_31):
        return ["yyyymmdd"]
    if most and np.all((numbers >= _SPREADSHEET_EPOCH) & (numbers < 60_000)):
        return ["spreadsheet", "seconds"]
    return []


def _standard(column: pa.Array, zones: Sequence[tzinfo]) -> Integers | None:
    """The quick way, for timestamps and for a column that is ISO 8601 throughout."""
    for kind in [column.type] if pa.types.is_timestamp(column.type) else [TIME, pa.timestamp("us")]:
        with suppress(pa.ArrowInvalid):
            micros = column.cast(kind, safe=False).cast(pa.timestamp("us", kind.tz), safe=False).cast(pa.int64())
            return _in_utc(np.asarray(micros.fill_null(NO_TIME)), "", () if kind.tz else zones)
    return None


def _in_utc(local: Integers, letters: str, zones: Sequence[tzinfo]) -> Integers:
    """Local times that have these letters for their zone, or none."""
    if letters in ("z", "ut", "utc", "gmt") or not (letters or zones):
        return local
    known = (local >= _EARLIEST) & (local < _LATEST)
    # Clocks change on a quarter of an hour, so each quarter is looked up once.
    quarters, which = np.unique(local[known] // _QUARTER_HOUR, return_inverse=True)
    clocks: list[datetime] = (quarters * _QUARTER_HOUR).astype("datetime64[us]").tolist()
    offsets = np.array([utc_offset(clock, letters, zones) for clock in clocks], "timedelta64[us]")[which]
    micros = np.full(len(local), NO_TIME)
    micros[known] = np.where(np.isnat(offsets), _UNKNOWN_ZONE, local[known] - offsets.astype(np.int64))
    return micros


def _written(column: pa.Array, form: TimeFormat, zones: Sequence[tzinfo]) -> tuple[Integers, Mask]:
    if form in _DIGITS:
        micros = _dates(column, _DIGITS[form] + r"(?:\.0+)?", zones)
    else:
        micros = _in_utc(_numbers(column, form), "", zones if form == "spreadsheet" else ())
    ambiguous = np.zeros(len(column), bool)
    for layout in _LAYOUTS:
        if (left := micros == NO_TIME).any():
            micros[left] = _dates(column.filter(left), layout, zones)
    if (left := micros == NO_TIME).any():
        rest = column.filter(left)
        day = _dates(rest, _MONTH_FIRST if form == "month-first" else _DAY_FIRST, zones)
        month = day if form in ("day-first", "month-first") else _dates(rest, _MONTH_FIRST, zones)
        ambiguous[left] = (day != month) & (day != NO_TIME) & (month != NO_TIME)
        micros[left] = np.where(ambiguous[left], NO_TIME, np.maximum(day, month))
    return micros, ambiguous


def _numbers(column: pa.Array, form: TimeFormat) -> Integers:
    numbers = pc.if_else(pc.match_substring_regex(column, _NUMBER), column, "nan").cast(pa.float64()).to_numpy()
    if form == "spreadsheet":
        micros = np.round((numbers - _SPREADSHEET_EPOCH) * 86_400) * _SECOND
    elif form in ("seconds", "milliseconds"):
        micros = numbers * (_SECOND if form == "seconds" else 1000)
    else:
        # The size tells seconds from milli-, micro- and nanoseconds, for any time from 1973 to 2286.
        size = np.abs(numbers)
        micros = numbers * np.select([size < 1e11, size < 1e14, size < 1e17], [1e6, 1e3, 1], 1e-3)
        micros[np.abs(micros) >= 1e10 * _SECOND] = np.nan
    return np.where(np.abs(micros) < _LATEST, np.round(micros), NO_TIME).astype(np.int64)


def _dates(column: pa.Array, layout: str, zones: Sequence[tzinfo] = ()) -> Integers:
    """The times in one layout; ``NO_TIME`` for a value that is in another, or not in the calendar."""
    micros = np.full(len(column), NO_TIME)
    found = pc.extract_regex(column, f"^{layout}$")
    matched = mask(found.is_valid())
    if not matched.any():
        return micros
    blank, first = pa.repeat("", matched.sum()), pa.repeat("1", matched.sum())
    parts = {"m": first, "d": first} | dict(zip(found.type.names, found.drop_null().flatten(), strict=True))

    def number(name: str) -> Integers:
        return np.asarray(pc.utf8_lpad(parts.get(name, blank), 1, "0").cast(pa.int64()))

    def equals(name: str, value: str) -> Mask:
        return mask(pc.equal(parts.get(name, blank), value))

    year, day, hour, minute, second = map(number, "ydHMS")
    short = mask(pc.equal(pc.binary_length(parts["y"]), 2))
    year = year + short * np.where(year < 69, 2000, 1900)  # As POSIX reads a year of two digits.
    spelling = pc.index_in(parts["m"], pa.array(list(_MONTH_NUMBERS))).fill_null(-1).to_numpy()
    month = np.array([*_MONTH_NUMBERS.values(), 0])[spelling]
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    twelve = ~equals("half", "")
    valid = (month > 0) & (date.astype("datetime64[M]") == months) & (hour <= np.where(twelve, 12, 23))
    valid &= (minute < 60) & (second <= 60) & (number("zH") < 24) & (number("zM") < 60)
    hour = np.where(twelve, hour % 12 + 12 * equals("half", "pm"), hour)
    zone = (number("zH") * 60 + number("zM")) * np.where(equals("sign", "-"), -1, 1)
    parts["f"] = pc.utf8_rpad(pc.utf8_slice_codeunits(parts.get("f", blank), 0, 6), 6, "0")
    time = date.astype(np.int64) * _DAY + ((hour * 60 + minute - zone) * 60 + second) * _SECOND + number("f")
    time[~valid] = NO_TIME
    letters, local = parts.get("letters", blank).dictionary_encode(), equals("sign", "")
    for index, spelled in enumerate(letters.dictionary.to_pylist()):
        rows = local & (letters.indices.to_numpy() == index)
        time[rows] = _in_utc(time[rows], spelled, zones)
    micros[matched] = time
    return micros
