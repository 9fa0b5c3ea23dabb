"""Writing the predictions of some shards, each exactly once."""

import json
import zlib
from collections import deque
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.engine import Output
from streamadj.kafka.brokers.commit import Transaction
from streamadj.kafka.brokers.interface import Headers
from streamadj.kafka.config import PREDICTION_FIELDS
from streamadj.kafka.state.cursors import SHARDS, cursors_record
from streamadj.kafka.state.journal import Entry

BACKLOG_BYTES = 16 << 20
MAX_PREDICTION_BYTES = 900_000


class _Scored(NamedTuple):
    position: int
    ids: pa.Array
    values: pa.Array
    arrivals: NDArray[np.int64]
    headers: list[Headers | None]
    """Empty if no prediction has any."""

    @property
    def bytes(self) -> int:
        objects = 2048 + sum(300 + len(value or b"") for each in self.headers for _, value in each or ())
        return int(self.ids.nbytes + self.values.nbytes + self.arrivals.nbytes) + objects


class Scorer:
    """Keeps the latest predictions of all shards, so that taking one over seldom means replaying from a snapshot."""

    def __init__(self) -> None:
        self._done: deque[_Scored] = deque()
        self._due: deque[_Scored] = deque()
        self._done_bytes = 0
        self._shards = range(0)
        self._cursors: list[int] = []

    @property
    def behind(self) -> bool:
        return bool(self._due)

    def observe(self, entry: Entry, output: Output | None) -> None:
        ids = values = pa.array([], pa.string())
        arrivals = np.array(entry.arrivals, np.int64)
        headers: list[Headers | None] = []
        if output:
            made = output.predictions
            ids = pa.concat_arrays([made.ids])  # A copy, as a view would keep the whole entry with its texts.
            values, arrivals = made.json({"position": entry.position}), arrivals[made.rows]
            headers = [entry.headers[row] for row in made.rows.tolist()] if entry.headers else []
        scored = _Scored(entry.position, ids, values, arrivals, headers)
        if self._cursors and entry.position > min(self._cursors):
            self._due.append(scored)
        else:
            self._retire(scored)

    def assign(self, shards: range, cursors: list[int], position: int) -> bool:
        """Take on shards with a replica at a position. False if it must go back to the slowest cursor first."""
        self._shards, self._cursors = shards, cursors
        kept, slowest = [*self._done, *self._due], min(cursors, default=position)
        reaches = slowest >= (kept[0].position - 1 if kept else position)
        self._done = deque(each for each in kept if reaches and each.position <= slowest)
        self._due = deque(each for each in kept if reaches and each.position > slowest)
        self._done_bytes = sum(each.bytes for each in self._done)
        return reaches

    def write(self, transaction: Transaction, most: int) -> NDArray[np.int64]:
        """Add about ``most`` predictions that are due, and the cursors. Returns when their messages arrived."""
        arrivals, count = [np.empty(0, np.int64)], 0
        if not self._due:
            return arrivals[0]
        while self._due and count < most:
            scored = self._due.popleft()
            own = self._own(scored)
            transaction.add("predictions", zip(_listed(own.ids), _fitting(own.values), strict=True), own.headers)
            arrivals.append(own.arrivals)
            count += len(own.ids)
            self._retire(scored)
        self._cursors = [max(cursor, scored.position) for cursor in self._cursors]
        transaction.add("cursors", [cursors_record(self._shards, self._cursors)])
        return np.concatenate(arrivals)

    def _own(self, scored: _Scored) -> _Scored:
        """The predictions of this process's shards that nobody has written yet."""
        wanted = np.zeros(SHARDS, bool)
        wanted[self._shards.start : self._shards.stop] = np.array(self._cursors) < scored.position
        if wanted.all():
            return scored
        chosen = wanted[np.fromiter(map(zlib.crc32, _listed(scored.ids)), np.int64, len(scored.ids)) % SHARDS]
        ids, values, headers = scored.ids.filter(chosen), scored.values.filter(chosen), compress(scored.headers, chosen)
        return _Scored(scored.position, ids, values, scored.arrivals[chosen], list(headers))

    def _retire(self, scored: _Scored) -> None:
        self._done.append(scored)
        self._done_bytes += scored.bytes
        while self._done_bytes > BACKLOG_BYTES:
            self._done_bytes -= self._done.popleft().bytes


def _listed(strings: pa.Array) -> list[bytes]:
    return list(strings.cast(pa.large_binary()).to_numpy(zero_copy_only=False).tolist())  # Quicker than to_pylist().


def _fitting(predictions: pa.Array) -> list[bytes]:
    """Kept columns can make a prediction larger than brokers take, which would stop the stream for good."""
    listed = _listed(predictions)
    for row in np.flatnonzero(np.asarray(pc.binary_length(predictions)) > MAX_PREDICTION_BYTES):
        fields = json.loads(listed[row])
        essential = {key: fields[key] for key in PREDICTION_FIELDS}
        listed[row] = json.dumps(essential | {"truncated": True}).encode()
    return listed
