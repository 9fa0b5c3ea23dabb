"""A source's batches for a command: read on another thread, and cut so that a signal never waits long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamadj.io import Source
from streamadj.io.ahead import ahead
from streamadj.records.batch import TIME
from streamadj.records.clock import NEVER, Clock, leap_for, times_of
from streamadj.replay.start import Start
from streamadj.replay.terminal import Interruption
from streamadj.settings import DAY

ROWS = 8192
"""Of a slice, unless the caller asks for more. The cuts change no result."""
_LEAPS = DAY * 1e6, 90 * DAY * 1e6
"""In microseconds: a leap below the first needs no witness, and one past the second does even without a horizon."""
_HEAD, _YEAR = 0.99, 300 * DAY * 1e6
"""A time this far past those of this share of a file's records is taken for a mistyped year."""


class Slice(NamedTuple):
    batch: pa.RecordBatch
    places: pa.RecordBatch
    """For `Source.place`."""
    prepared: Any
    """What the caller had made of the batch on the reading thread; else the batch."""


Placed = Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]
Prepare = Callable[[pa.RecordBatch], Any] | None
Slices = Callable[[Prepare, Callable[[], int]], Iterator[Slice]]


@contextmanager
def reading(source: Source, interruption: Interruption, start: Start | None = None) -> Iterator[Slices]:
    """A function that gives the source's records in slices, until they end or the user interrupts.

    It takes a function to prepare each slice with, or None, and one that says how many rows a slice may now have.
    Entering reads as far as the first batch, which is where files are checked and sorted. A silent pipe gives empty
    slices, so that an interruption is noticed.
    """
    with ExitStack() as stack:
        placed = stack.enter_context(closing(source.placed()))
        first = next(placed, None)

        def slices(prepare: Prepare, most_rows: Callable[[], int]) -> Iterator[Slice]:
            cut = (
                (batch.slice(row, rows), places.slice(row, rows))
                for batch, places in _clocked(chain([first] if first else [], placed), source, start)
                for rows in [most_rows()]
                for row in range(0, len(batch) or 1, rows)
            )
            made = (Slice(batch, places, prepare(batch) if prepare and len(batch) else batch) for batch, places in cut)
            for item in chain.from_iterable(stack.enter_context(closing(ahead(made, depth=1)))):
                if interruption.signal:
                    return
                if source.piped:
                    interruption.defer()
                yield item
                # The first slice may wait long for the compiler. Files can be read again, so nothing is lost.
                interruption.defer()

        yield slices


def _clocked(placed: Placed, source: Source, start: Start | None) -> Placed:
    """The batches with a column `clock` where a time leaps ahead and its neighbours do not confirm it, as on Kafka."""
    clock = Clock(int(np.clip(leap_for(start.settings.horizon if start else 0), *_LEAPS)))
    stream = latest = (start and start.loaded and start.loaded.time) or NEVER
    done, total = 0, source.total or np.inf
    for batch, places in placed:
        times, now, rows = times_of(batch, "time"), time.time_ns() // 1000, done + np.arange(len(batch))
        # In sorted files, the records of the next batch confirm the last of this one.
        witness = times[-1:] if (done := done + len(batch)) < (source.total or 0) else times[:0]
        # Sorting also brings a few mistyped years together at the end, where they would confirm each other.
        latest = max(latest, times[rows < _HEAD * total].max(initial=NEVER))
        sound = np.where((rows >= _HEAD * total) & (times > latest + _YEAR) & (latest > NEVER), NEVER, times)
        believed = clock.believe(np.append(sound, witness), stream, now)[: len(times)]
        if not np.array_equal(believed, times):  # A time in the future is cut back to now, which is no better.
            batch = batch.append_column("clock", pa.array(believed, TIME, mask=(believed == NEVER) | (believed == now)))
        yield batch, places
