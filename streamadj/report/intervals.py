"""95% intervals that allow for one author's messages being alike."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from streamadj.engine.readout.intervals import wilson
from streamadj.report.ledger import ANONYMOUS, Array

RUNS = 20
"""Messages without an author are grouped into this many runs of neighbours, since those are alike too."""
FEW_AUTHORS = 5
"""Fewer say too little about how authors differ, and are treated as none."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Accuracies(NamedTuple):
    """Of one stretch of a stream. The gain is the model's accuracy less the plain model's."""

    messages: int
    model: Estimate
    plain: Estimate
    gain: Estimate

    def flat(self) -> dict[str, float]:
        """As a row of a data file."""
        estimates = {"accuracy": self.model, "plain_accuracy": self.plain, "gain": self.gain}
        return {"messages": self.messages} | {
            name + end: bound
            for name, estimate in estimates.items()
            for end, bound in zip(("", "_low", "_high"), estimate, strict=True)
        }


def has_authors(authors: Array) -> bool:
    return len(np.unique(authors[authors != ANONYMOUS])) >= FEW_AUTHORS


def _clusters(authors: Array) -> Array:
    """For each message, a number from 0 that it shares with those that it is not independent of."""
    runs = -1 - np.arange(len(authors)) * RUNS // max(len(authors), 1)
    groups = np.where(authors != ANONYMOUS, authors, runs) if has_authors(authors) else runs
    return np.unique(groups, return_inverse=True)[1]


def _variance_of_mean(values: Array, cluster: Array) -> float:
    """The cluster-robust estimate, G / (G − 1) · Σ_g (Σ_i∈g (x_i − mean))² / n², or the plain one if that is larger."""
    sums = np.bincount(cluster, values - values.mean())
    return float(max(len(sums) / max(len(sums) - 1, 1) * (sums @ sums) / len(values) ** 2, values.var() / len(values)))


def accuracies(hits: Array, authors: Array) -> Accuracies | None:
    """`hits` has a row for each message: whether the model was right, and whether the plain model was.

    >>> hits = np.repeat([[1, 1], [1, 0], [0, 0], [1, 1]], 25, axis=0)
    >>> [round(bound, 2) for bound in accuracies(hits, np.arange(1, 101)).model]
    [0.75, 0.66, 0.83]
    >>> [round(bound, 2) for bound in accuracies(hits, np.arange(100) // 20 + 1).model]
    [0.75, 0.29, 0.96]
    """
    if len(hits) < 2:
        return None
    cluster, (model, plain) = _clusters(authors), hits.T.astype(float)
    t = float(stdtrit(cluster.max(), 0.975))
    gain, reach = float(np.mean(model - plain)), t * math.sqrt(_variance_of_mean(model - plain, cluster))
    difference = Estimate(gain, max(gain - reach, -1.0), min(gain + reach, 1.0))
    return Accuracies(len(hits), _share(model, cluster, t), _share(plain, cluster, t), difference)


def _share(hits: Array, cluster: Array, t: float) -> Estimate:
    """Wilson's interval, for as many independent messages as these are worth."""
    p, variance = float(hits.mean()), _variance_of_mean(hits, cluster)
    size = p * (1 - p) / variance if variance else len(hits)
    return Estimate(p, *wilson(p, size, np.array([-t, t])).tolist())
