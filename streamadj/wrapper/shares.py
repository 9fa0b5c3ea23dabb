"""p(z) from running counts. A confounder's values are numbered from 1; 0 is a missing value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers, Many, boxed, entry
from streamadj.learn import pz
from streamadj.limits import MAX_VALUES
from streamadj.settings import Estimator

Codes = Integers


def grown(array: NDArray[Any], shape: tuple[int, ...], fill: float = 0) -> NDArray[Any]:
    """The array, padded at its ends to at least that shape."""
    room = [(0, max(wanted - size, 0)) for wanted, size in zip(shape, array.shape, strict=True)]
    return np.pad(array, room, constant_values=fill) if any(after for _, after in room) else array


@entry
def _learn(state: Many[pz.Combinations], z: Integers, weight: float, room: Floats) -> None:
    pz.learn(state[0], z, len(z), weight, room)


class Shares:
    """The engine's estimate of p(z), and the counts of each confounder's values in `singles`."""

    def __init__(self, estimator: Estimator, memory: int) -> None:
        self.singles: list[Floats] = []
        self._known = pz.Combinations()
        self._known.estimator, self._known.kept = pz.ESTIMATORS.index(estimator), pz.kept_over(memory)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Also takes what 0.1 pickled. That counted combinations only for `joint`; else they begin as independent."""
        if "_known" in state:
            self.__dict__ = state
            return
        self.singles, self._known = state["singles"], pz.Combinations()
        known, seen, counts = self._known, state["seen"], state["seen_counts"]
        known.estimator, known.kept = pz.ESTIMATORS.index(state["estimator"]), state["keep"]
        if len(seen):
            known.count, known.rows[: len(seen), : seen.shape[1]] = len(seen), seen
            known.seen[: len(seen)], known.share[: len(seen)] = counts, counts / counts.sum()
        elif self.singles:
            pz.restart(known, [own[1:] for own in self.singles])

    def add(self, codes: Codes, w: float) -> None:
        if not codes.any():
            return
        self.singles += [np.zeros(1) for _ in codes[len(self.singles) :]]
        for i in np.flatnonzero(codes).tolist():
            self.singles[i] = grown(self.singles[i], (codes[i] + 1,)) * self._known.kept
            self.singles[i][codes[i]] += w
        _learn(boxed(self._known), codes - 1, float(w), np.empty((MAX_VALUES + 1, MAX_VALUES + 1)))

    def distribution(self) -> tuple[Codes, Floats]:
        """Combinations of values, one a row, and their probabilities."""
        listed = slice(self._known.count)
        return self._known.rows[listed, : len(self.singles)], self._known.share[listed]
