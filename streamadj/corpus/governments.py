"""Which parties governed when."""

from collections.abc import Iterable
from datetime import date, timedelta
from functools import cache
from pathlib import Path

from streamadj.corpus.spans import Span, fold
from streamadj.corpus.tables import read_rows
from streamadj.errors import StreamadjError


class Governments:
    """Tells whether a party governed on a day, or None where no government of that day is known.

    Parameters
    ----------
    spans
        The parties in government.
    opposition
        For days on which those are not known: the parties in opposition. The others then govern.

    Examples
    --------
    >>> [UNITED_KINGDOM.governing(["Labour"], date(year, 1, 1)) for year in (1900, 2010, 2011)]
    [None, True, False]
    """

    def __init__(self, spans: Iterable[Span], opposition: Iterable[Span] = ()) -> None:
        self.spans, self._opposition = list(spans), list(opposition)
        self._parties_on = cache(self._find)

    def governing(self, parties: Iterable[str], day: date) -> bool | None:
        """For someone who is in all these parties and groups."""
        governing, opposing = self._parties_on(day)
        if governing:
            return not governing.isdisjoint(map(fold, parties))
        return opposing.isdisjoint(map(fold, parties)) if opposing else None

    def _find(self, day: date) -> list[set[str]]:
        return [{fold(span.party) for span in spans if span.covers(day)} for spans in (self.spans, self._opposition)]


def read_governments(path: Path, encoding: str) -> Governments:
    """A user's own table, with the columns party, from and to."""
    spans = []
    for party, first, last in read_rows(path, encoding, ["party", "from", "to"]):
        span = Span.parse(party, first, last, path)
        if not span.party:
            raise StreamadjError(f"{path}: the government from {first!r} to {last!r} has no party")
        if span.last < span.first:
            raise StreamadjError(f"{path}: the government of {span.party!r} from {first} ends before it begins")
        spans.append(span)
    if not spans:
        raise StreamadjError(f"{path} lists no government")
    return Governments(spans)


def _succession(changes: dict[str, tuple[str, ...]]) -> Governments:
    """Each government lasts until the eve of the next."""
    firsts = [date.fromisoformat(day) for day in changes]
    lasts = [*(day - timedelta(1) for day in firsts[1:]), date.max]
    return Governments(
        Span(party, first, last)
        for parties, first, last in zip(changes.values(), firsts, lasts, strict=True)
        for party in parties
    )


# The president's party.
UNITED_STATES = _succession(
    {"2001-01-20": ("R",), "2009-01-20": ("D",), "2017-01-20": ("R",), "2021-01-20": ("D",), "2025-01-20": ("R",)}
)

UNITED_KINGDOM = _succession(
    {
        "1945-07-26": ("Labour",),
        "1951-10-26": ("Conservative",),
        "1964-10-16": ("Labour",),
        "1970-06-19": ("Conservative",),
        "1974-03-04": ("Labour",),
        "1979-05-04": ("Conservative",),
        "1997-05-02": ("Labour",),
        "2010-05-11": ("Conservative", "Liberal Democrat"),
        "2015-05-08": ("Conservative",),
        "2024-07-05": ("Labour",),
    }
)

_LIBERALS = ("Liberal",)
_TORIES = ("Conservative", "Conservative (1867-1942)", "Liberal-Conservative", "Progressive Conservative")
CANADA = _succession(
    {
        "1896-07-11": _LIBERALS,
        "1911-10-10": _TORIES,
        "1917-10-12": (*_TORIES, "Unionist"),
        "1921-12-29": _LIBERALS,
        "1926-06-29": _TORIES,
        "1926-09-25": _LIBERALS,
        "1930-08-07": _TORIES,
        "1935-10-23": _LIBERALS,
        "1957-06-21": _TORIES,
        "1963-04-22": _LIBERALS,
        "1979-06-04": _TORIES,
        "1980-03-03": _LIBERALS,
        "1984-09-17": _TORIES,
        "1993-11-04": _LIBERALS,
        "2006-02-06": _TORIES,
        "2015-11-04": _LIBERALS,
    }
)
