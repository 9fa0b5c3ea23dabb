"""Measurements, and means of them with 95% intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import chain
from operator import eq
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from streamadj.estimates.intervals import Estimate
from streamadj.experiments.baselines import Floats, Integers

METRICS = ("accuracy", "f1", "macro_f1")
DRAWS = 400
_BUCKETS = 2048
"""More authors or rows than this are resampled in this many groups, which leaves the variance as it is."""
_QUANTILE = 0.975

Keys = dict[str, Any]


class Bootstrap:
    """Random weights for authors. All runs share them, so a mean or a difference of runs has its draws too."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.weights = np.vstack([np.ones(_BUCKETS), rng.exponential(size=(DRAWS, _BUCKETS))]).astype(np.float32)

    def metrics(self, y: Integers, proba: Floats, authors: Integers) -> dict[str, Floats]:
        """Accuracy, F1 of y = 1 as in the paper, and the mean F1 of both classes: as measured, then each draw."""
        counts = np.bincount(4 * (authors % _BUCKETS) + 2 * y + (proba > 0.5), minlength=4 * _BUCKETS)
        confusion = self.weights @ counts.reshape(_BUCKETS, 4).astype(np.float32)
        true_0, false_1, false_0, true_1 = confusion.T
        wrong = false_0 + false_1
        f1 = [2 * right / np.maximum(2 * right + wrong, 1e-9) for right in (true_0, true_1)]
        return dict(zip(METRICS, [(true_0 + true_1) / confusion.sum(1), f1[1], (f1[0] + f1[1]) / 2], strict=True))


class Score(NamedTuple):
    """One measurement, or the reason why there is none."""

    keys: Keys
    """Which run it is. ``sample`` numbers the repetitions."""
    method: str
    metric: str
    draws: Floats | float = math.nan
    """A number, or a number and its bootstrap draws."""
    note: str = ""

    @property
    def value(self) -> float:
        return float(np.ravel(self.draws)[0])

    def get(self, key: str) -> Any:
        return getattr(self, key) if key in ("method", "metric") else self.keys.get(key)

    def row(self) -> Keys:
        row = {**self.keys, "method": self.method, "metric": self.metric, "value": self.value, "note": self.note}
        if isinstance(self.draws, np.ndarray):
            row["low"], row["high"] = np.quantile(self.draws[1:], [1 - _QUANTILE, _QUANTILE]).tolist()
        return row


class Scores(list[Score]):
    """Measurements to select from, group and average. Gaps take no part in an average."""

    @classmethod
    def join(cls, parts: Iterable[Iterable[Score]]) -> Self:
        return cls(chain.from_iterable(parts))

    def measured(self) -> "Scores":
        return Scores(score for score in self if not score.note)

    def where(self, **wanted: Any) -> "Scores":
        """Those whose keys have the given values, or pass the given tests."""
        chosen = self
        for key, value in wanted.items():
            test = value if callable(value) else partial(eq, value)
            chosen = Scores(score for score in chosen if test(score.get(key)))
        return chosen

    def by(self, key: str) -> dict[Any, "Scores"]:
        """Groups by a key, in order of appearance, of those that have it."""
        groups: dict[Any, Scores] = defaultdict(Scores)
        for score in self:
            groups[score.get(key)].append(score)
        return {value: group for value, group in groups.items() if value is not None}

    def values(self) -> list[float]:
        return [score.value for score in self.measured()]

    def gain(self, method: str, baseline: str) -> "Scores":
        """The method's scores less the baseline's, run by run."""
        measured = self.measured()
        others = {(score.metric, *score.keys.items()): score.draws for score in measured.where(method=baseline)}
        return Scores(
            score._replace(draws=score.draws - others[run])
            for score in measured.where(method=method)
            if (run := (score.metric, *score.keys.items())) in others
        )

    def mean(self) -> Estimate:
        """The interval adds two variances: from resampling the test authors, and between the samples."""
        if not (measured := self.measured()):
            return Estimate(math.nan, math.nan, math.nan)
        draws = np.mean([np.ravel(score.draws) for score in measured], axis=0, dtype=float)
        value, margins = float(draws[0]), []
        if len(draws) > 1:
            margins.append(stats.norm.ppf(_QUANTILE) * draws[1:].std())
        if (n := len(samples := measured.by("sample"))) > 1:
            residuals = [sum(group.values()) - value * len(group) for group in samples.values()]
            error = math.hypot(*residuals) * math.sqrt(n / (n - 1)) / len(measured)
            margins.append(stats.t.ppf(_QUANTILE, n - 1) * error)
        margin = math.hypot(*margins) if margins else math.nan
        return Estimate(value, value - margin, value + margin)

    def p_value(self) -> float:
        """Of a t-test that the mean is 0. Runs of one sample share their data, so each sample counts once."""
        means = [np.mean(group.values()) for group in self.measured().by("sample").values()]
        if len(means) < 2:
            return math.nan
        if math.isclose(min(means), max(means), abs_tol=1e-9):
            return float(math.isclose(means[0], 0, abs_tol=1e-9))
        return float(stats.ttest_1samp(means, 0).pvalue)
