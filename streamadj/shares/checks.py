"""The estimates from text, checked against the periods in which all labels or an audit tell the shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Floats
from streamadj.engine.readout import intervals

TRUSTED_PERIODS = 3.0
"""The periods' worth of evidence with which the variance of the estimate from text is taken to be right."""
LASTING, KEPT = 0.6, 0.8
"""The part of that variance that lasts beyond a period, and the correlation of that part from one to the next."""
NEIGHBOURS = 4
"""The periods on either side whose misses count."""


@np.errstate(all="ignore")
def check(totals: NDArray[Any], sums: NDArray[Any], groups: NDArray[np.int64]) -> None:
    """Widen and correct the estimates in `sums`. The rows are in order of time, and `groups` has a code for each."""
    audit = intervals.from_audits(totals, sums, np.full(sums.shape, np.nan))
    whole = (sums["labels"].sum(axis=1) == totals["messages"])[:, None]
    truth = np.where(whole, sums["labels"] / totals["messages"][:, None], audit.share)
    miss, noise = truth - sums["text_share"], np.where(whole, 0, audit.variance)
    sums["text_variance"] *= _overdispersion(miss, noise, intervals.from_text(sums).variance)
    order, variance = np.argsort(groups, kind="stable"), intervals.from_text(sums).variance.mean(axis=1)
    correction = _lasting_miss(miss[order], noise[order].mean(axis=1), variance[order], groups[order])
    for name in ("text_share", "usual_share"):
        sums[name][order] += correction


def _overdispersion(miss: Floats, noise: Floats, variance: Floats) -> float:
    """How many times its stated variance the estimate from text was off by.

    It is never under 1, since those labels were in the reference of the estimate that they test.
    """
    weight, ratio = (variance / (variance + noise)) ** 2 / miss.shape[1], (miss**2 - noise) / variance
    known = np.isfinite(ratio)
    return max(float((TRUSTED_PERIODS + (weight * ratio)[known].sum()) / (TRUSTED_PERIODS + weight[known].sum())), 1.0)


def _lasting_miss(miss: Floats, noise: Floats, variance: Floats, groups: NDArray[np.int64]) -> Floats:
    """What each row's neighbours in its group tell of its miss. Its own audit stays out, as the text may guide that."""
    known = np.isfinite(miss.sum(axis=1) + noise + variance)
    miss, total, precision = np.where(known[:, None], miss, 0), np.zeros(miss.shape), 1 / (LASTING * variance)
    for lag in range(1, NEIGHBOURS + 1):
        for here, there in ((np.s_[lag:], np.s_[:-lag]), (np.s_[:-lag], np.s_[lag:])):
            unrelated = (1 - LASTING) * variance[there] + LASTING * (KEPT ** (-2 * lag) - 1) * variance[here]
            weight = np.where(known[there] & (groups[here] == groups[there]), 1 / (noise[there] + unrelated), 0)
            total[here] += weight[:, None] * miss[there]
            precision[here] += weight
    correction: Floats = np.nan_to_num(total / precision[:, None])
    return correction
