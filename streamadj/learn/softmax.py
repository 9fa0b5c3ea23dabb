"""From log-odds to probabilities, over any number of outcomes."""

import math

from streamadj.compiled import Floats, inlined, kernel

FARTHEST = 50.0
"""Log-odds are cut here, so that no probability is 0."""


@inlined
def normalise(weights: Floats, outcomes: int) -> None:
    total = 0.0
    for k in range(outcomes):
        total += weights[k]
    for k in range(outcomes):
        weights[k] *= 1 / total


@inlined
def argmax(values: Floats, outcomes: int) -> int:
    best = 0
    for k in range(1, outcomes):
        if values[k] > values[best]:
            best = k
    return best


@kernel
def _softmax_of_many(values: Floats, outcomes: int) -> None:
    top = values[argmax(values, outcomes)]
    for k in range(outcomes):
        values[k] = math.exp(max(values[k] - top, -FARTHEST))
    normalise(values, outcomes)


@inlined
def softmax(values: Floats, outcomes: int) -> None:
    """pₖ = exp(lₖ) / Σⱼ exp(lⱼ), in place."""
    if outcomes == 2:
        odds = math.exp(min(max(values[1] - values[0], -FARTHEST), FARTHEST))
        values[0] = 1 / (1 + odds)
        values[1] = odds / (1 + odds)
    else:
        _softmax_of_many(values, outcomes)
