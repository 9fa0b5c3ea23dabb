"""Who belonged to what, and when."""

import re
from calendar import monthrange
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import NamedTuple, Self

from streamadj.errors import StreamadjError

_DATE = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ]\d.*)?)?)?")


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


def party_on(day: date, spans: Iterable[Span]) -> str | None:
    """The party on a day. On the day of a change both spans cover it, and the newer one counts."""
    current = max((span for span in spans if span.covers(day)), key=lambda span: span.first, default=None)
    return current.party if current else None


def days(text: str, path: Path) -> tuple[date, date]:
    """The first and last day of a year, a month or a day."""
    try:
        if match := _DATE.fullmatch(text.strip()):
            year, month, day = (int(part) if part else None for part in match.groups())
            assert year is not None
            first = date(year, 1 if month is None else month, 1 if day is None else day)
            return first, date(year, month or 12, day or monthrange(year, month or 12)[1])
    except ValueError:
        pass
    raise StreamadjError(f"{path}: {text[:40]!r} is not a date of the form 2010-05-11")
