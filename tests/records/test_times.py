from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamadj.errors import StreamadjError
from streamadj.records.times import format_duration, parse_duration
from streamadj.records.timestamps import NO_TIME, parse_times
from streamadj.records.zones import parse_zone

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read(*texts, form="auto"):
    micros = parse_times(pa.array(texts, pa.string()), form).micros.tolist()
    return [None if value == NO_TIME else EPOCH + timedelta(microseconds=value) for value in micros]


@pytest.mark.parametrize(
    "text",
    [
        "2022-04-29T16:21:35Z",
        "2022-04-29 16:21:35",
        "2022-04-29T16:21:35.000000000+00:00",
        "2022-04-29T21:51:35+05:30",
        "2022-04-29 12:21:35 -0400",
        "2022-04-29 16:21:35 UTC",
        "2022/4/29 16:21:35",
        "20220429T162135Z",
        "1651249295",
        "1651249295.0",
        "1651249295000",
        "1651249295000000",
        "1651249295000000000",
        "Fri Apr 29 16:21:35 +0000 2022",
        "Fri Apr 29 16:21:35 2022",
        "Fri, 29 Apr 2022 18:21:35 +0200",
        "29 April 2022 4:21:35 PM",
        "April 29th, 2022 at 4:21:35pm",
        "29-Apr-22 16:21:35",
        "29.04.2022 16:21:35",
        "4/29/22 4:21:35 PM",
    ],
)
def test_one_instant_in_many_spellings(text):
    instant = datetime(2022, 4, 29, 16, 21, 35, tzinfo=UTC)
    assert read(text) == [instant]
    assert read("nonsense", text, None) == [None, instant, None]


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("2013-02-01", "auto"),
        ("1 Feb 2013", "auto"),
        ("Feb 1, 2013 12:00 AM", "auto"),
        ("01/02/2013", "day-first"),
        ("02/01/2013", "month-first"),
        ("20130201", "yyyymmdd"),
        ("41306", "spreadsheet"),
    ],
)
def test_dates_alone(text, form):
    assert read(text, form=form) == [datetime(2013, 2, 1, tzinfo=UTC)]


def test_the_unit_of_small_numbers_can_be_named():
    assert read("1500", form="milliseconds") == [EPOCH + timedelta(seconds=1.5)]
    assert read("1500") == [EPOCH + timedelta(seconds=1500)]


@pytest.mark.parametrize(
    "text",
    [
        "2023-02-29",
        "2023-13-01",
        "2023-01-01 24:30",
        "1 Foo 2013",
        "2023-01-01 10:00 EST",
        "1e99",
        "20220429162135",
        "٣",
    ],
)
def test_what_is_no_time_is_not_guessed(text):
    assert parse_times(pa.array([text])).unreadable.tolist() == [True]


def test_day_and_month_that_could_swap_are_ambiguous():
    times = parse_times(pa.array(["01/02/2024", "02/02/2024", "13/02/2024"]))
    assert times.ambiguous.tolist() == times.unreadable.tolist() == [True, False, False]


@given(st.datetimes(datetime(1001, 1, 1), datetime(9998, 1, 1)), st.integers(-14 * 60, 14 * 60))
def test_the_quick_and_the_general_reading_agree_with_python(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    assert read(moment.isoformat())[0] == read(moment.isoformat(), "?")[0] == moment


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1.5h", 5400), ("2 weeks", 1209600), ("28D", 2419200)])
def test_durations(text, seconds):
    assert parse_duration(text) == parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["28", "", "-1d", "3M", "1y", "d", "nan s"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(StreamadjError, match="number and a unit"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "zones", "expected"),
    [
        ("2024-04-09 10:00", ["America/Los_Angeles"], "04-09 17:00"),
        ("9 Jan 2024 10:00 AM", ["america/los angeles"], "01-09 18:00"),
        ("2024-04-09", ["+05:30"], "04-08 18:30"),
        ("Tue Apr 09 10:00:00 PDT 2024", ["America/Los_Angeles"], "04-09 17:00"),
        ("2024-11-03 01:30 PST", ["America/Los_Angeles"], "11-03 09:30"),
        ("2024-07-01 10:00 PST", ["America/Los_Angeles"], "07-01 18:00"),
        ("2024-04-09 10:00 CEST", ["America/Los_Angeles", "Europe/Paris"], "04-09 08:00"),
        ("2024-04-09 10:00 SGT", ["UTC+8"], "04-09 02:00"),
        ("2024-04-09 10:00 UTC", ["Europe/Paris"], "04-09 10:00"),
        ("2024-04-09T10:00-04:00", ["Europe/Paris"], "04-09 14:00"),
        ("Tue Apr 09 2024 10:00:00 GMT+0200 (Central European Summer Time)", [], "04-09 08:00"),
        ("1712656800", ["Europe/Paris"], "04-09 10:00"),
    ],
)
def test_zones(text, zones, expected):
    for company in ([], ["nonsense"]):
        micros = parse_times(pa.array([text, *company]), zones=list(map(parse_zone, zones))).micros
        assert f"{EPOCH + timedelta(microseconds=int(micros[0])):%m-%d %H:%M}" == expected


@pytest.mark.parametrize("zones", [[], ["Europe/Paris"]])
def test_letters_of_an_unnamed_zone_are_not_guessed(zones):
    times = parse_times(pa.array(["2024-04-09 10:00 PDT"]), zones=list(map(parse_zone, zones)))
    assert times.unknown_zone.tolist() == times.unreadable.tolist() == [True]


def test_only_a_timestamp_without_a_zone_takes_the_given_one():
    times = [parse_times(pa.array([0], pa.timestamp("s", tz)), zones=[parse_zone("+1")]) for tz in (None, "Asia/Tokyo")]
    assert [time.micros[0] for time in times] == [-3600 * 10**6, 0]
