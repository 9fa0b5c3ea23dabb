"""Arithmetic on distributions over classes or values. Their arrays are padded with zeros to whole blocks."""

from typing import Annotated

from streamadj.compiled import Floats, State, inlined
from streamadj.compiled.lanes import Lanes, blocks, exp, largest, maximum, spread, total

PerClass = Annotated[Floats, "f4", "classes"]
PerValue = Annotated[Floats, "f4", "values"]
PerOutcome = Annotated[Floats, "f4", "outcomes"]
PerCell = Annotated[Floats, "f4", "values", "classes"]
"""A cell is one value of a confounder together with one class."""

MISSING = -1
"""The index of a value or a suggestion that was not given."""
LOWEST_LOG_ODDS = -25.0
"""Log-odds are cut here, so that no product of a few probabilities is 0."""
NEGLIGIBLE = 1e-20


@inlined
def dot(left: Floats, right: Floats, count: int) -> float:
    products = spread(0)
    for k in blocks(count):
        products += left[k] * right[k]
    return total(products)


@inlined
def posterior(likelihood: Floats, prior: Floats, count: int, out: Floats) -> float:
    """Write Bayes's rule into `out`, and return the evidence Σₖ likelihoodₖ·priorₖ."""
    evidence = dot(likelihood, prior, count)
    for k in blocks(count):
        out[k] = likelihood[k] * prior[k] / evidence
    return evidence


@inlined
def normalise(weights: Floats, count: int) -> None:
    sums = spread(0)
    for k in blocks(count):
        sums += weights[k]
    whole = total(sums)
    for k in blocks(count):
        weights[k] /= whole


@inlined
def softmax(scores: Floats, count: int) -> None:
    """pₖ = exp(sₖ) / Σⱼ exp(sⱼ), in place."""
    tops = spread(scores[0])
    for k in blocks(count):
        scores[k] += ((k < count) - 1) * 1e30
        tops = maximum(tops, scores[k])
    top = largest(tops)
    for k in blocks(count):
        scores[k] = (k < count) * exp(maximum(scores[k] - top, LOWEST_LOG_ODDS))
    normalise(scores, count)


@inlined
def argmax(values: Floats, count: int) -> int:
    best, top = 0, values[0]
    for k in range(1, count):
        best, top = k if values[k] > top else best, max(values[k], top)
    return best


@inlined
def flushed(counts: Lanes) -> Lanes:
    """Fading counts, rounded so that they never become subnormal, which makes arithmetic a hundred times slower."""
    return counts + NEGLIGIBLE - NEGLIGIBLE


class Mean(State):
    """A mean that forgets."""

    total: float  # The fading sum of weight · value.
    weight: float  # The fading sum of weights.


@inlined
def add(mean: Mean, value: float, weight: float, memory: float) -> None:
    """Take a value into a mean of about the last `memory` ones."""
    mean.total = (1 - 1 / memory) * mean.total + weight * value
    mean.weight = (1 - 1 / memory) * mean.weight + weight


@inlined
def mean_or(mean: Mean, otherwise: float) -> float:
    return mean.total / mean.weight if mean.weight > 0 else otherwise
