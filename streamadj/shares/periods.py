"""The periods into which a stream is cut. All are in UTC."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamadj.errors import StreamadjError
from streamadj.records.times import parse_duration

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_DURATIONS = {"hour": "1h", "day": "1d", "week": "1w"}
_SECOND, _WEEK = 10**6, 7 * 86_400 * 10**6
_FIRST_MONDAY = 4 * 86_400 * _SECOND
_LONGEST = 5300 * _WEEK


class Periods(NamedTuple):
    """Calendar months, or else a fixed length. That counts from 1970, and from a Monday if it is whole weeks.

    Examples
    --------
    >>> times = np.array(["2024-05-16T09:30"], "datetime64[us]").astype(np.int64)
    >>> starts = [Periods.parse(every).starts(times)[0] for every in ("week", "quarter", "6h")]
    >>> [str(start.astype("datetime64[us]"))[:16] for start in starts]
    ['2024-05-13T00:00', '2024-04-01T00:00', '2024-05-16T06:00']
    """

    months: int = 0
    microseconds: int = 0

    @classmethod
    def parse(cls, every: str) -> Self:
        name = str(every).strip().lower()
        if name in _MONTHS:
            return cls(months=_MONTHS[name])
        try:
            length = parse_duration(_DURATIONS.get(name, str(every))) * _SECOND
        except StreamadjError:
            length = 0
        if not _SECOND <= length <= _LONGEST:
            raise StreamadjError(
                f"{every!r} is no period: give day, week, month, quarter, year, "
                "or a duration from a second to a century, such as 6h or 28d"
            )
        return cls(microseconds=round(length))

    def starts(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        """The start of each time's period. Both are in microseconds since 1970."""
        if self.months:
            months = times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
            return (months - months % self.months).astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)
        origin = _FIRST_MONDAY if self.microseconds % _WEEK == 0 else 0
        return times - (times - origin) % self.microseconds
