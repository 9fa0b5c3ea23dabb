"""Putting records in time order, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.io.blocks import BLOCK_BYTES, BLOCK_ROWS, gathered
from streamadj.io.spool import Spool
from streamadj.limits import MAX_CLASSES
from streamadj.records.batch import KEPT
from streamadj.records.cells import as_json
from streamadj.records.timestamps import NO_TIME, Integers, mask

KEY, SERIAL, FILE, PLACE = "_key", "_serial", "_file", "_place"
"""Columns that go with the records until they reach the engine."""
LAST = np.iinfo(np.int64).max
"""The key of a late label from a file without times."""

_RUN_BYTES = 1 << 25
_PIECE_BYTES = 1 << 18


class Order:
    """Gives each record its place in time, and sees what order the records come in."""

    def __init__(self) -> None:
        self.sorted, self.timed, self._tied = True, False, False
        self._file, self._last = -1, NO_TIME
        self._counts: Counter[str] = Counter()
        self._last_label, self._changes = pa.nulls(0, pa.string()), 0

    def keys(self, micros: Integers, file: int) -> Integers:
        """The times. A record without one stays behind the record above it in its file."""
        if not len(micros):
            return micros
        keys = micros
        if (missing := micros == NO_TIME).any():
            above = np.maximum.accumulate(np.where(missing, -1, np.arange(len(micros))))
            keys = np.append(micros, self._last if file == self._file else NO_TIME)[above]
        self.sorted &= bool(keys[0] >= self._last and np.all(keys[1:] >= keys[:-1]))
        self._tied |= bool(keys[0] == self._last or not np.diff(np.sort(keys)).all())
        self.timed |= bool(np.any(~missing & (micros != LAST)))
        self._file, self._last = file, int(keys[-1])
        return keys

    def see_labels(self, labels: pa.Array) -> None:
        if self._tied and len(self._counts) <= MAX_CLASSES and len(labels := pc.utf8_lower(labels.drop_null())):
            counts = labels.value_counts()
            self._counts.update(dict(zip(*(column.to_pylist() for column in counts.flatten()), strict=True)))
            labels, self._last_label = pa.concat_arrays([self._last_label, labels]), labels[-1:]
            self._changes += pc.not_equal(labels[1:], labels[:-1]).true_count

    @property
    def by_label(self) -> bool:
        """Whether some times are tied, and the label changes at most a fifth as often as in a random order."""
        total = self._counts.total()
        return 0 < self._changes <= (total - sum(count**2 for count in self._counts.values()) / max(total, 1)) / 5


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
    return in_time_order(_with(batch, KEY, rng.integers(1 << 62, size=len(batch))) for batch in batches)


def ties_shuffled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The records in time order, and those of one time in a seeded random order.

    Of one time, the unlabelled messages follow the labelled in their own order, and then come the late labels.
    """
    rng = np.random.default_rng(0)

    def serials(batch: pa.RecordBatch) -> Integers:
        drawn = rng.integers(1 << 61, size=len(batch)) + mask(batch["text"].is_null()) * (1 << 62)
        return np.where(mask(batch["label"].is_null()), batch[SERIAL].to_numpy() + (1 << 61), drawn)

    return in_time_order(_with(batch, SERIAL, serials(batch)) for batch in batches)


def _with(batch: pa.RecordBatch, name: str, values: Integers) -> pa.RecordBatch:
    return batch.drop_columns([name]).append_column(name, pa.array(values))


def _set_aside(batches: Iterable[pa.RecordBatch], pieces: Spool) -> Iterator[tuple[int, int, int]]:
    """Spool the pieces of sorted runs. Gives the first key and serial number of each, and its index."""
    runs = map(_sorted, gathered(batches, _RUN_BYTES))
    for index, piece in enumerate(piece for run in runs for piece in _cut(run, _PIECE_BYTES)):
        pieces.add(piece)
        yield piece[KEY][0].as_py(), piece[SERIAL][0].as_py(), index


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
