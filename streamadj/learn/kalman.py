"""The step of a term in a logistic model, such as an intercept or what one value of a confounder adds to a class.

A term has a Gaussian posterior. The strength v of an adjustment is the width of its prior, not a feature's value, so
the steps are stable for any v.
"""

from typing import TypeVar

import numpy as np

from streamadj.compiled import Floats, inlined

DEVIATION_PER_V = 0.1

Numbers = TypeVar("Numbers", float, Floats)


def prior_variance(v: float) -> float:
    return (DEVIATION_PER_V * v) ** 2


@inlined
def step(variance: Numbers, total: Numbers, error: Numbers, curvature: Numbers, most: float) -> tuple[Numbers, Numbers]:
    """The change of a term's mean, cut at ±`most`, and its new variance, for one term or for an array of them.

    Δu = σ²·e/S and σ² ← σ² − σ⁴·c/S, with S = 1 + c·Σσ². `total` is that sum, over the terms that share the error e.
    """
    gain = variance / (1 + curvature * total)
    return np.minimum(np.maximum(gain * error, -most), most), variance * np.maximum(1 - gain * curvature, 0.0)
