"""Live shares, the estimated accuracy and the labels' age, from readings of the recent messages."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import boxed
from streamadj.engine.loop import gauging
from streamadj.engine.loop.message import MICROSECONDS
from streamadj.engine.loop.state import Model
from streamadj.engine.readout import intervals
from streamadj.engine.readout.view import known
from streamadj.engine.watch.mixture import Fit
from streamadj.engine.watch.recent import OF_CLASSES, OF_HITS, RIGHT, Reading
from streamadj.status import Age, Share, Shares

WIDEST_ACCURACY = 0.5
"""An estimate of accuracy whose interval is wider says nothing, unless it rests on an audit."""


class Estimates(NamedTuple):
    shares: Shares | None
    accuracy: float | None
    accuracy_interval: tuple[float, float] | None
    label_age: Age | None

    def as_fields(self) -> dict[str, Any]:
        """As they stand in a window event."""
        shares, (low, high), age = self.shares, self.accuracy_interval or (None, None), self.label_age
        classes = shares.classes.items() if shares else ()
        return {
            "estimated_accuracy": self.accuracy,
            "estimated_accuracy_low": low,
            "estimated_accuracy_high": high,
            "label_age_messages": age and age.messages,
            "label_age_seconds": age and age.seconds,
            "shares": {name: {"share": own.share, "low": own.low, "high": own.high} for name, own in classes},
            "shares_basis": shares and shares.basis,
        }


def read_now(model: Model, classes: Sequence[str]) -> Estimates:
    reading = boxed(Reading())
    gauging.read_now(boxed(model), boxed(Fit()), reading)
    return next(_estimates(reading[:], model, classes))


def collect_estimates(model: Model, classes: Sequence[str]) -> list[Estimates]:
    """Those of the windows' readings, which are emptied."""
    readings, model.windows.reading_count = model.windows.readings[: model.windows.reading_count], 0
    found = list(_estimates(readings, model, classes))
    readings["totals"] = 0
    readings["sums"][:, :, : max(model.classes.code.max() + 1, 2)] = 0
    return found


def _estimates(readings: NDArray[Any], model: Model, classes: Sequence[str]) -> Iterator[Estimates]:
    """Those of each reading. All that knew the same classes are worked out together, which is far quicker."""
    end = 0
    for count, run in groupby(readings["classes"].tolist()):
        some = readings[end : (end := end + len(list(run)))]
        shares = _shares(some, model.classes.code[:count], classes)
        ages = zip(some["label_age"].tolist(), some["label_age_microseconds"].tolist(), strict=True)
        for own, (accuracy, interval), (messages, time) in zip(shares, _accuracies(some), ages, strict=True):
            age = Age(messages, time / MICROSECONDS if time >= 0 else None) if messages >= 0 else None
            yield Estimates(own, accuracy, interval, age)


def _shares(readings: NDArray[Any], codes: NDArray[Any], classes: Sequence[str]) -> Iterator[Shares | None]:
    if not len(codes):
        yield from [None] * len(readings)
        return
    totals, sums = readings["totals"][:, OF_CLASSES], readings["sums"][:, OF_CLASSES, codes]
    found = intervals.estimate(totals, sums)
    rows = (values.tolist() for values in (totals["messages"], sums["labels"].sum(axis=1), *found))
    for messages, labels, shares, lows, highs, basis in zip(*rows, strict=True):
        own = dict(zip(classes, map(Share, map(known, shares), lows, highs), strict=False))
        yield Shares(int(messages), int(labels), intervals.BASES[basis], own) if messages else None


def _accuracies(readings: NDArray[Any]) -> Iterator[tuple[float | None, tuple[float, float] | None]]:
    sums = readings["sums"][:, OF_HITS, :2].copy()
    sums["labels"] = 0  # They would bound it, and so make it the measured accuracy where all messages are labelled.
    found = intervals.estimate(readings["totals"][:, OF_HITS], sums)
    audited = found.basis == intervals.BASES.index("audit")
    told = np.isfinite(found.share[:, RIGHT]) & (audited | ((found.high - found.low)[:, RIGHT] <= WIDEST_ACCURACY))
    for is_told, accuracy, low, high in zip(told, *(values[:, RIGHT].tolist() for values in found[:3]), strict=True):
        yield (accuracy, (low, high)) if is_told else (None, None)
