"""p(z) from running counts. A confounder's values are numbered from 1; 0 is a missing value."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.limits import MAX_COMBINATIONS
from streamadj.settings import Estimator

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]

UNSEEN = 1e-9
"""Added to every count of a pair, so that confounders which never came together are taken to be independent."""


def grown(array: NDArray[Any], shape: tuple[int, ...], fill: float = 0) -> NDArray[Any]:
    """The array, padded at its ends to at least that shape."""
    room = [(0, max(wanted - size, 0)) for wanted, size in zip(shape, array.shape, strict=True)]
    return np.pad(array, room, constant_values=fill) if any(after for _, after in room) else array


class Shares:
    """The counts that an estimator of p(z) needs, and no more than MAX_COMBINATIONS combinations of values."""

    def __init__(self, estimator: Estimator, memory: int) -> None:
        self.estimator = estimator
        self.keep = 1 - 1 / memory if memory else 1.0
        self.singles: list[Floats] = []
        self.pairs: dict[tuple[int, int], Floats] = {}
        self.seen: Codes = np.zeros((0, 0), dtype=np.intp)
        self.seen_counts = np.zeros(0)

    def add(self, codes: Codes, w: float) -> None:
        if not codes.any():
            return
        self.singles += [np.zeros(1) for _ in codes[len(self.singles) :]]
        for i in np.flatnonzero(codes).tolist():
            self.singles[i] = self._counted(self.singles[i], (codes[i],), w)
        if self.estimator == "pairwise":
            for i, j in combinations(np.flatnonzero(codes).tolist(), 2):
                self.pairs[i, j] = self._counted(self.pairs.get((i, j), np.zeros((1, 1))), (codes[i], codes[j]), w)
        elif self.estimator == "joint":
            self._add_joint(codes, w)

    def _counted(self, counts: Floats, place: tuple[int, ...], w: float) -> Floats:
        counts = grown(counts, tuple(code + 1 for code in place))
        counts *= self.keep
        counts[place] += w
        return counts

    def _add_joint(self, codes: Codes, w: float) -> None:
        self.seen = grown(self.seen, (0, len(codes)))
        rows = np.flatnonzero((self.seen == codes).all(axis=1))
        if len(rows):
            row = rows[0]
        elif len(self.seen) < MAX_COMBINATIONS:
            row, self.seen = len(self.seen), np.vstack([self.seen, codes])
        else:
            # The newcomer takes over the rarest row with its count, so that frequent combinations keep their shares.
            row = self.seen_counts.argmin()
            self.seen[row] = codes
        self.seen_counts = self._counted(self.seen_counts, (row,), w)

    def distribution(self) -> tuple[Codes, Floats]:
        """Combinations of values, one a row, and their probabilities."""
        rows, shares = (self.seen, self.seen_counts) if self.estimator == "joint" else self._product()
        return rows, shares / shares.sum()

    def _product(self) -> tuple[Codes, Floats]:
        """∏ p(z_i), or ∏ p(z_i, z_j)^(1/(m − 1)) over pairs, keeping the likeliest as each confounder joins."""
        rows, shares = np.zeros((1, 0), dtype=np.intp), np.ones(1)
        for j, counts in enumerate(self.singles):
            table = np.outer(shares / shares.sum(), counts[1:] / counts.sum())
            for i in range(j if self.estimator == "pairwise" else 0):
                table *= self._lift(i, j)[rows[:, i] - 1] ** (1 / (len(self.singles) - 1))
            flat = table.ravel()
            best = np.argpartition(-flat, min(MAX_COMBINATIONS, len(flat)) - 1)[:MAX_COMBINATIONS]
            row, value = np.unravel_index(best, table.shape)
            rows, shares = np.column_stack([rows[row], value + 1]), flat[best]
        return rows, shares

    def _lift(self, i: int, j: int) -> Floats:
        """p(z_i, z_j) / (p(z_i)·p(z_j))."""
        shape = (len(self.singles[i]), len(self.singles[j]))
        counts = grown(self.pairs.get((i, j), np.zeros((1, 1))), shape)[1:, 1:] + UNSEEN
        return np.asarray(counts * counts.sum() / np.outer(counts.sum(axis=1), counts.sum(axis=0)))
