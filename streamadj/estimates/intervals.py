"""95% intervals, and the sums and look-ups that they are made from. NaN stands for "not known"."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Z = 1.96
"""The normal quantile that leaves 2.5% in each tail."""
NEAR, FAR = 1.751, 2.326
"""Those that leave 4% and 1%."""


class Estimate(NamedTuple):
    """Three numbers, or three arrays of one shape."""

    value: Any
    low: Any
    high: Any


def wilson(share: Any, size: Any, quantile: float = Z) -> Estimate:
    """Wilson's score interval for a share that is as precise as that of `size` independent labels.

    >>> [round(float(bound), 3) for bound in wilson(0.1, 50)]
    [0.1, 0.043, 0.214]
    """
    pull = quantile**2 / size
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Estimate(share, *(np.clip((share + pull / 2 + way * reach) / (1 + pull), 0, 1) for way in (-1, 1)))


def guided(share: Any, size: Any, guide: Any) -> Estimate:
    """Wilson's interval, made shorter where an independent estimate, the guide, agrees with the share.

    Each candidate share is tested with most of the error rate in the tail toward the guide (a FAB interval; Yu and
    Hoff, 2018). So it holds however wrong the guide is, and is then up to 4% longer.

    >>> [[round(float(bound), 3) for bound in guided(0.5, 100, guide)[1:]] for guide in (0.5, 0.9)]
    [[0.414, 0.586], [0.414, 0.613]]
    """
    near, far = wilson(share, size, NEAR), wilson(share, size, FAR)
    return Estimate(share, np.clip(guide, far.low, near.low), np.clip(guide, near.high, far.high))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The second less the first, by Newcombe's rule: the distances to the two intervals' ends add in squares.

    >>> [round(float(bound), 3) for bound in difference(wilson(0.6, 80), wilson(0.8, 70))]
    [0.2, 0.052, 0.334]
    """
    value = second.value - first.value
    down = np.hypot(second.value - second.low, first.high - first.value)
    return Estimate(value, value - down, value + np.hypot(second.high - second.value, first.value - first.low))


def clustered(values: Array, cluster: Array) -> Estimate:
    """The mean of values that are alike within a cluster. Clusters are numbered from 0, and there are two or more.

    The variance is G / (G − 1) · Σ_g (Σ_i∈g (x_i − mean))² / n² for G clusters, or the plain one if that is larger.
    Booleans get Wilson's interval for their effective number, and other values Student's.

    >>> hits = np.repeat([True, True, False, True], 25)
    >>> [[round(float(bound), 2) for bound in clustered(hits, np.arange(100) // size)] for size in (1, 20)]
    [[0.75, 0.66, 0.83], [0.75, 0.29, 0.96]]
    """
    from scipy.special import stdtrit

    mean, sums = float(values.mean()), np.bincount(cluster, values - values.mean())
    variance = max(len(sums) / (len(sums) - 1) * (sums @ sums) / len(values), values.var()) / len(values)
    t = float(stdtrit(len(sums) - 1, 0.975))
    if values.dtype == bool:
        return Estimate(*map(float, wilson(mean, mean * (1 - mean) / variance if variance else len(values), t)))
    return Estimate(mean, mean - t * float(variance) ** 0.5, mean + t * float(variance) ** 0.5)


def totals(sets: Array, values: Array, count: int) -> Array:
    """The sums of the rows of `values` in each of `count` sets. `sets` has each row's set."""
    columns = values.shape[1]
    places = (sets[:, None].astype(np.intp) * columns + np.arange(columns)).ravel()
    return np.bincount(places, values.ravel(), count * columns).reshape(count, columns)


def index_in(values: Any, known: Any) -> Array:
    """Each value's place among the `known` ones, which are sorted, or -1."""
    values, known = np.asarray(values), np.asarray(known)
    if not len(known):
        return np.full(len(values), -1)
    places = np.searchsorted(known, values) % len(known)
    return np.where(known[places] == values, places, -1)
