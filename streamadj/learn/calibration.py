"""Small logistic models that turn the heads' word scores into log-likelihood ratios.

Each outcome has a line over a few inputs: a constant, the outcome's own score, and other scores, from which it learns
what to take out of its own. It is fitted beside an offset that holds the prior of the time, so that without the offset
it speaks of the text alone.
"""

from typing import Annotated

from streamadj.compiled import Floats, Record, inlined
from streamadj.learn.softmax import curvature

MAX_INPUTS = 16
CONSTANT, OWN, OTHERS = range(3)

LEAST_DRIFT = 6e-6
MOST_DRIFT = 0.01
YOUNG_DRIFT = 10.0
"""A coefficient's variance grows by this over n² at the n-th label, since young heads change fast."""


class Inputs(Record):
    count: int
    values: Annotated[Floats, MAX_INPUTS]
    gain: Annotated[Floats, MAX_INPUTS]  # Room for k in `fit`.


class Line(Record):
    """Both are kept as differences from the prior: the own score as it is, with the identity as covariance."""

    change: Annotated[Floats, MAX_INPUTS]  # The coefficients.
    covariance: Annotated[Floats, MAX_INPUTS, MAX_INPUTS]


@inlined
def begin(inputs: Inputs, own: float) -> None:
    inputs.values[CONSTANT], inputs.values[OWN], inputs.count = 1.0, own, OTHERS


@inlined
def append(inputs: Inputs, score: float) -> None:
    if inputs.count < MAX_INPUTS:
        inputs.values[inputs.count] = score
        inputs.count += 1


@inlined
def evaluate(line: Line, inputs: Inputs) -> float:
    total: float = inputs.values[OWN]
    for i in range(inputs.count):
        total += line.change[i] * inputs.values[i]
    return total


@inlined
def drift_at(labels: int) -> float:
    return max(LEAST_DRIFT, min(MOST_DRIFT, YOUNG_DRIFT / (1.0 + labels) ** 2))


@inlined
def fit(line: Line, inputs: Inputs, happened: bool, probability: float, weight: float, drift: float) -> None:
    """An extended Kalman step: k = Cx;  S = 1 + c·xᵀk;  β ← β + k·e/S;  C ← C − kkᵀ·c/S + drift·I."""
    x, gain, size = inputs.values, inputs.gain, inputs.count
    curve, variance = weight * curvature(probability), 0.0
    for i in range(size):
        total = x[i]
        for j in range(size):
            total += line.covariance[i, j] * x[j]
        gain[i] = total
        variance += total * x[i]
    shrink = 1 / (1 + curve * max(variance, 0.0))
    for i in range(size):
        line.change[i] += gain[i] * weight * (happened - probability) * shrink
        for j in range(size):
            line.covariance[i, j] -= gain[i] * gain[j] * (curve * shrink)
        line.covariance[i, i] += drift
