"""Tells when the error rate itself has drifted, by river's ADWIN."""

import functools
import importlib.machinery
import importlib.util
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from streamadj.compiled import Floats

GROUP = 32
"""Labels that ADWIN takes as one value, to keep it out of the hot loop."""
SCALE = math.sqrt(GROUP)
"""Divided by this, a group's errors vary as much as one label's."""
LONGEST_HISTORY = 8192
CONFIDENCE = 1e-4


@functools.cache
def _adwin() -> Any:
    """river's class, loaded without `river.drift`'s other modules, which take over a second to import."""
    package: Any = importlib.util.find_spec("river.drift")
    spec: Any = importlib.machinery.PathFinder.find_spec("river.drift.adwin", package.submodule_search_locations)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.ADWIN


def _rates_around_change(rates: Floats) -> tuple[float, float]:
    """The means on both sides of the likeliest point of change. ADWIN's own window has hardly shrunk when it fires."""
    lengths = np.arange(1, len(rates))
    cut = 1 + int((np.cumsum(rates - rates.mean())[:-1] ** 2 / (lengths * lengths[::-1])).argmax())
    return float(rates[:cut].mean()), float(rates[cut:].mean())


class ErrorRate:
    """The state is `history`, the groups since the last drift, so a model file holds nothing of river's."""

    def __init__(self, history: Iterable[float] = ()) -> None:
        self._restart(history)

    def _restart(self, history: Iterable[float]) -> None:
        self.history = list(history)
        self._detector = _adwin()(delta=CONFIDENCE, clock=2)
        for errors in self.history:
            self._detector.update(errors / SCALE)

    def update(self, groups: Iterable[float]) -> Iterator[tuple[int, float, float]]:
        """Take groups' errors. For each drift, give the group that showed it, and the error rates before and after."""
        for index, errors in enumerate(groups):
            self.history.append(errors)
            self._detector.update(errors / SCALE)
            if self._detector.drift_detected:
                yield index, *_rates_around_change(np.array(self.history) / GROUP)
                self._restart(())
            elif len(self.history) >= LONGEST_HISTORY:
                self._restart(self.history[LONGEST_HISTORY // 2 :])
