"""The text of the periods that are still open, in a fixed number of counts for each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamadj.engine.encoding import hashes, valid
from streamadj.engine.watch.evidence import CLASS_BINS, GROUPS, LEVELS, NO_BIN
from streamadj.engine.watch.mixture import Sample

AUTHOR_CORRELATION = 0.2
"""Between the errors of two messages by one author. Bursts raise the variance by this times their further messages."""
SKETCH = 64
"""Authors are hashed into this many signed counts, whose squares add up to about Σ (an author's messages)²."""


def grown(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    """The array with zeros added until it has at least this shape. Rows are added in doubling steps."""
    if all(has >= needs for has, needs in zip(array.shape, shape, strict=False)):
        return array
    rows = len(array) if len(array) >= shape[0] else 2 * shape[0]
    larger = np.zeros((rows, *np.maximum(array.shape[1:], shape[1:]).astype(int)), array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


class Samples:
    """Each belongs to one row of the ledger."""

    def __init__(self) -> None:
        self._places: dict[int, int] = {}
        self._bins = np.zeros((0, GROUPS, LEVELS), np.uint32)
        self._authors = np.zeros((0, SKETCH), np.int32)
        self._sums = np.zeros(0, [("familiarity", "f8"), ("serial", "f8"), ("authored", "f8")])

    def add(self, rows: NDArray[np.intp], seen: NDArray[Any], authors: pa.Array, classes: int) -> None:
        binned = seen["bin"] != NO_BIN
        seen, authors = seen[binned], authors.filter(binned)
        distinct, which = np.unique(rows[binned], return_inverse=True)
        places = np.array([self._places.setdefault(row, len(self._places)) for row in distinct.tolist()], int)[which]
        self._bins = grown(self._bins, len(self._places), GROUPS, classes * LEVELS)
        self._authors = grown(self._authors, len(self._places), SKETCH)
        self._sums = grown(self._sums, len(self._places))
        np.add.at(self._bins, (places, *np.divmod(seen["bin"], CLASS_BINS)), 1)
        for name in ("familiarity", "serial"):
            np.add.at(self._sums[name], places, seen[name].astype(float))
        named = places[valid(authors)]
        sign, slot = np.divmod(hashes(authors.drop_null()) % (2 * SKETCH), SKETCH)
        np.add.at(self._authors, (named, slot), 2 * sign - 1)
        np.add.at(self._sums["authored"], named, 1)

    def __iter__(self) -> Iterator[tuple[int, Sample]]:
        """Each row with its sample, which is good until the next is given."""
        sample = Sample()
        for row, place in self._places.items():
            sample.bins[:, : self._bins.shape[2]] = self._bins[place]
            sample.size = float(self._bins[place].sum())
            sample.familiarity, sample.serial, authored = self._sums[place].item()
            pairs = np.square(self._authors[place], dtype=float).sum() - authored
            sample.burstiness = AUTHOR_CORRELATION * max(pairs, 0) / sample.size
            yield row, sample
