"""How far each record may move the stream's clock, so that one producer's wrong clock does not move it."""

from itertools import accumulate

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Times = NDArray[np.int64]
"""In microseconds since the epoch."""

NEVER = -(1 << 62)
"""Stands for a missing time, and is before every other."""
WITNESSES = 100
"""How many of the records that follow a leap are asked whether it is real."""


def times_of(batch: pa.RecordBatch, column: str) -> Times:
    if column not in batch.schema.names:
        return np.full(len(batch), NEVER)
    return np.asarray(batch[column].cast(pa.int64()).fill_null(NEVER))


def leap_for(horizon: float) -> int:
    """The microseconds by which one record may move the clock unconfirmed, given the horizon in seconds."""
    return int(max(horizon / 10, 60) * 1e6)


class Clock:
    """Follows the times of one partition. A time that leaps ahead counts only if its neighbours confirm it.

    Examples
    --------
    >>> times = np.array([10, 11, 500, 12, 13, 700, 701])
    >>> [time if time > NEVER else None for time in Clock(leap=50).believe(times, stream=NEVER, now=9999).tolist()]
    [10, 11, None, 12, 13, 700, 701]
    """

    def __init__(self, leap: int) -> None:
        self._leap = leap
        self._latest = NEVER
        """The latest time that was believed."""
        self._previous = NEVER
        """The time of the last record that had one, believed or not."""

    def believe(self, times: Times, stream: int, now: int) -> Times:
        """The time to which each record may move the clock: its own, an earlier one, or NEVER, and never past ``now``.

        ``stream`` is where the stream's clock stands, and ``now`` is this machine's time.
        """
        timed = times > NEVER
        if not timed.any():
            return times
        own, latest = times[timed], max(self._latest, stream)
        before = np.maximum.accumulate(np.concatenate([[latest], np.minimum(own[:-1], now)]))
        believed = times.copy()
        believed[timed] = self._confirm(own.tolist(), latest, now) if (own > before + self._leap).any() else own
        np.minimum(believed, now, out=believed)
        self._latest, self._previous = max(latest, int(believed.max())), int(own[-1])
        return believed

    def _confirm(self, times: list[int], latest: int, now: int) -> list[int]:
        believed = []
        for row, time in enumerate(times):
            if time > latest + self._leap:
                # A late record says nothing of where the present is.
                if witnesses := [each for each in times[row + 1 : row + 1 + WITNESSES] if each >= latest - self._leap]:
                    # Later ones may have got as far honestly, so a majority among the nearest few is enough.
                    votes = accumulate(1 if each >= time - self._leap else -1 for each in witnesses)
                    time = NEVER if min(votes) < 0 else time
                elif latest > NEVER and abs(time - now) > self._leap:
                    time = min(time, times[row - 1] if row else self._previous)
            believed.append(time)
            latest = max(latest, min(time, now))
        return believed
