"""Putting records in time order, in bounded memory."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa

from streamadj.io.blocks import BLOCK_BYTES, BLOCK_ROWS
from streamadj.io.spool import Spool
from streamadj.records.batch import KEPT
from streamadj.records.cells import as_json
from streamadj.records.timestamps import NO_TIME, Integers

KEY, SERIAL, FILE, PLACE = "_key", "_serial", "_file", "_place"
"""Columns that go with the records until they reach the engine."""

_RUN_BYTES = 1 << 25
_PIECE_BYTES = 1 << 18


class Order:
    """Gives each record its place in time, and sees whether the records come in that order already."""

    def __init__(self) -> None:
        self.sorted = True
        self._file, self._last = -1, NO_TIME

    def keys(self, micros: Integers, file: int) -> Integers:
        """The times. A record without one stays behind the record above it in its file."""
        if not len(micros):
            return micros
        keys = micros
        if (missing := micros == NO_TIME).any():
            above = np.maximum.accumulate(np.where(missing, -1, np.arange(len(micros))))
            keys = np.append(micros, self._last if file == self._file else NO_TIME)[above]
        self.sorted &= bool(keys[0] >= self._last and np.all(keys[1:] >= keys[:-1]))
        self._file, self._last = file, int(keys[-1])
        return keys


def in_time_order(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """An external merge sort by key and serial number, which counts bytes, so that long texts fit as short ones do.

    Sorted runs are set aside in small pieces. Read back in the order of their first rows, the pieces overlap little:
    all that comes before the next piece's first row is final, and at most one piece of each run is left over.
    """
    with closing(Spool()) as pieces:
        firsts = sorted(_set_aside(batches, pieces))
        left: list[pa.RecordBatch] = []
        read = 0
        for some in gathered((pieces[index] for _, _, index in firsts), _RUN_BYTES // 4):
            read += len(some)
            rows = _sorted(left + some)
            final = len(rows)
            if read < len(firsts):
                key, serial, _ = firsts[read]
                keys, serials = rows[KEY].to_numpy(), rows[SERIAL].to_numpy()
                final = int(np.sum((keys < key) | ((keys == key) & (serials < serial))))
            yield from _cut(rows[:final], BLOCK_BYTES)
            left = [rows[final:]]


def shuffled(batches: Iterable[pa.RecordBatch], seed: int) -> Iterator[pa.RecordBatch]:
    """The records in a random order, by the same sort with random keys."""
    rng = np.random.default_rng(seed)
    keyed = (
        batch.drop_columns([KEY]).append_column(KEY, pa.array(rng.integers(1 << 62, size=len(batch))))
        for batch in batches
    )
    return in_time_order(keyed)


def _set_aside(batches: Iterable[pa.RecordBatch], pieces: Spool) -> Iterator[tuple[int, int, int]]:
    """Spool the pieces of sorted runs. Gives the first key and serial number of each, and its index."""
    runs = map(_sorted, gathered(batches, _RUN_BYTES))
    for index, piece in enumerate(piece for run in runs for piece in _cut(run, _PIECE_BYTES)):
        pieces.add(piece)
        yield piece[KEY][0].as_py(), piece[SERIAL][0].as_py(), index


def gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[list[pa.RecordBatch]]:
    """The batches in lists of at least so many bytes, but for the last."""
    some, taken = [], 0
    for batch in batches:
        some.append(batch)
        taken += batch.nbytes
        if taken >= size:
            yield some
            some, taken = [], 0
    if some:
        yield some


def _sorted(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    rows = pa.concat_batches(batches)
    return rows.take(np.lexsort([rows[SERIAL].to_numpy(), rows[KEY].to_numpy()]))


def _cut(rows: pa.RecordBatch, size: int) -> Iterator[pa.RecordBatch]:
    step = min(BLOCK_ROWS, max(1, len(rows) * size // max(rows.nbytes, 1)))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def alike(batches: Iterable[pa.RecordBatch], schemas: Iterable[pa.Schema]) -> Iterator[pa.RecordBatch]:
    """The batches in one schema: a kept column that is JSON in one of them becomes JSON in all."""
    encoded = {field.name for schema in schemas for field in schema if field.type == pa.json_()}
    for batch in batches:
        for i, field in enumerate(batch.schema):
            if field.name.startswith(KEPT) and field.name in encoded and field.type != pa.json_():
                batch = batch.set_column(i, field.name, as_json(batch[i].to_pylist(), {}))
        yield batch
