"""Who belonged to what, and when."""

import re
from calendar import monthrange
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.records.batch import TIME
from streamadj.records.categories import category_key
from streamadj.records.timestamps import NO_TIME, parse_times

_ISO = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ]\d.*)?)?)?")


class Span(NamedTuple):
    """A party, from a first day to a last, both included."""

    party: str
    first: date = date.min
    last: date = date.max

    @classmethod
    def parse(cls, party: str, first: str | None, last: str | None, path: Path) -> Self:
        """A blank date leaves its end open; a year or a month alone is taken whole.

        Examples
        --------
        >>> Span.parse("Red", "1982", "1984-02", Path("list.xml"))
        Span(party='Red', first=datetime.date(1982, 1, 1), last=datetime.date(1984, 2, 29))
        """
        start = days(first, path)[0] if first and first.strip() else date.min
        end = days(last, path)[1] if last and last.strip() else date.max
        return cls(party, start, end)

    def covers(self, day: date) -> bool:
        return self.first <= day <= self.last

    def during(self, other: "Span") -> "Span":
        """This party, on the days that both spans cover."""
        return Span(self.party, max(self.first, other.first), min(self.last, other.last))


def party_on(day: date, spans: Iterable[Span]) -> str | None:
    """The party on a day. On the day of a change both spans cover it, and the newer one counts."""
    current = max((span for span in spans if span.covers(day)), key=lambda span: span.first, default=None)
    return current.party if current else None


def fold(name: str) -> str:
    """What the spellings of one party or handle have in common."""
    return category_key(name).removeprefix("@")


@lru_cache(maxsize=4096)
def days(text: str, path: Path) -> tuple[date, date]:
    """The first and last day of a year, a month or a day."""
    with suppress(ValueError):
        if match := _ISO.fullmatch(text.strip()):
            year, month, day = match.groups()
            first = date(int(year), int(month or 1), int(day or 1))
            last_month = int(month or 12)
            return first, date(first.year, last_month, int(day or monthrange(first.year, last_month)[1]))
    # A bare number would be read as seconds, but among dates it is a spreadsheet's count of days.
    [micros] = parse_times(pa.array([text.strip()])).micros
    if micros == NO_TIME or not re.search(r"[^\d.\s]|\..*\.", text):
        raise StreamadjError(f"{path}: {text[:40]!r} is ambiguous or not a date; write it as 2010-05-11")
    first = pa.scalar(int(micros), TIME).as_py().date()
    return first, first
