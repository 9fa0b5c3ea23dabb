"""Linear discriminant analysis on a message's vector, such as a sentence embedding.

Each outcome has a mean, and all share one covariance within classes, which is shrunk toward its diagonal. So the units
of the numbers do not matter. A long vector is cut into parts that count as uncorrelated, which keeps the cost linear.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, State, Unsaved, inlined, kernel
from streamadj.compiled.lanes import blocks, maximum, minimum, spread, total
from streamadj.model.distributions import MISSING, PerOutcome, dot

FIRST_BETA = 0.2
LONGEST_PART = 384
SHRINKAGE = 2.0
"""Pseudo-observations without correlation, for each number of a part."""
MEAN_PRIOR = 2.0
"""Pseudo-observations that draw an outcome's mean to that of all labels."""
MEMORY = 5000.0
"""Labels over which the means and the covariance fade."""
FARTHEST = 8.0
"""Standard deviations at which a number is cut, so that an outlier moves nothing far."""
FIRST = 3
"""Vectors from whose median the moments start."""
SAMPLED = 1000
"""To save time, the moments learn from every second label after this many, every third after twice that, etc."""
MOST_PENDING = 0.02
"""Also to save time, a mean takes in its new labels only once they are this share of the older ones."""
GROWTH = 1.25
"""The covariance is inverted again when the labels have grown by this factor, or by the memory."""

PerNumber = Annotated[Floats, "f4", "length"]
ByOutcome = Annotated[Floats, "f4", "outcomes", "length"]
Matrix = Annotated[Floats, "f4", "length", "part"]
"""A block-diagonal matrix. Row i holds the columns of the part that i is in."""


class Whitening(State):
    """What all outcomes share."""

    length: int
    labels: int
    next_inversion: int  # In labels.
    mean: Annotated[Floats, "length"]
    variance: Annotated[Floats, "length"]
    centre: PerNumber  # With `scale`, what standardises a vector until the next inversion.
    scale: PerNumber
    covariance: Matrix  # The fading mean, of standardised vectors within their classes.
    precision: Matrix  # P, the inverse of the shrunk covariance.


class Means(State):
    """Of the classes, or of a confounder's values."""

    labels: PerOutcome
    means: ByOutcome  # μ, in the vector's own units.
    pending: PerOutcome  # Labels that are not yet in those two,
    deviations: ByOutcome  # and the sum of their vectors less μ.
    weights: Unsaved[ByOutcome]  # Pμ, with μ standardised.
    norms: PerOutcome  # μᵀPμ.


class Given(State):
    is_given: bool
    numbers: PerNumber
    standard: PerNumber  # x.


@kernel
def read(whitening: Whitening, given: Given) -> None:
    """Cut the numbers at FARTHEST, and standardise them."""
    for i in range(whitening.length, len(whitening.centre)):
        given.numbers[i] = 0
    for i in blocks(len(whitening.centre)):
        centre, reach = whitening.centre[i], FARTHEST / whitening.scale[i]
        given.numbers[i] = minimum(maximum(given.numbers[i], centre - reach), centre + reach)
        given.standard[i] = (given.numbers[i] - centre) * whitening.scale[i]


@kernel
def score(whitening: Whitening, means: Means, given: Given, outcomes: int, out: Floats, row: int) -> None:
    """scoreₖ = s·μₖᵀPx − s²·μₖᵀPμₖ/2, where s = n / (n + MEAN_PRIOR) shrinks the mean of n labels."""
    for block in blocks(outcomes):
        out[row, block] = spread(0)
    for k in range(outcomes if given.is_given else 0):
        if means.labels[k]:
            s = means.labels[k] / (means.labels[k] + MEAN_PRIOR)
            out[row, k] = s * dot(means.weights[k], given.standard, whitening.length) - s * s * means.norms[k] / 2


@kernel
def _set_weights(whitening: Whitening, means: Means, k: int) -> None:
    part, norm = whitening.precision.shape[1], spread(0)
    for j in blocks(len(whitening.centre)):
        means.weights[k, j] = spread(0)
    for i in range(whitening.length if means.labels[k] else 0):
        start, mean = i - i % part, (means.means[k, i] - whitening.centre[i]) * whitening.scale[i]
        for j in blocks(part):
            means.weights[k, j + start] += mean * whitening.precision[i, j]
    for j in blocks(whitening.length):
        norm += means.weights[k, j] * (means.means[k, j] - whitening.centre[j]) * whitening.scale[j]
    means.norms[k] = total(norm)


@kernel
def learn_mean(whitening: Whitening, means: Means, given: Given, k: int, weight: float) -> None:
    if not given.is_given or k == MISSING:
        return
    means.pending[k] += weight
    for i in blocks(whitening.length):
        means.deviations[k, i] += weight * (given.numbers[i] - means.means[k, i])
    if means.pending[k] > MOST_PENDING * means.labels[k]:
        means.labels[k], means.pending[k] = min(means.labels[k] + means.pending[k], max(MEMORY, means.pending[k])), 0
        for i in blocks(whitening.length):
            means.means[k, i] += means.deviations[k, i] / means.labels[k]
            means.deviations[k, i] = spread(0)
        _set_weights(whitening, means, k)


@kernel
def _invert(whitening: Whitening) -> None:
    """Standardise anew, and invert the shrunk covariance in place, by Gauss–Jordan elimination."""
    precision, part, labels = whitening.precision, whitening.precision.shape[1], min(whitening.labels, MEMORY)
    whitening.next_inversion = int(min(whitening.labels * GROWTH, whitening.labels + MEMORY)) + 1
    share = labels / (labels + SHRINKAGE * min(part, whitening.length))
    for i in range(whitening.length):
        deviation = math.sqrt(whitening.variance[i])
        whitening.centre[i], whitening.scale[i] = whitening.mean[i], 1 / deviation if deviation > 1e-30 else 0.0
        for j in range(i % part + 1):
            entry = share * whitening.covariance[i, j] + (1 - share) * (j == i % part)
            precision[i, j] = precision[i - i % part + j, i % part] = entry
    for pivot in range(whitening.length):
        start, column = pivot - pivot % part, pivot % part
        inverse, precision[pivot, column] = 1 / precision[pivot, column], 1
        for k in blocks(part):
            precision[pivot, k] *= inverse
        for i in range(start, min(start + part, whitening.length)):
            if i != pivot:
                factor, precision[i, column] = precision[i, column], 0
                for k in blocks(part):
                    precision[i, k] -= factor * precision[pivot, k]


@inlined
def _start_moments(whitening: Whitening, i: int, number: float) -> None:
    """Take the median of three numbers, and its distance to the nearer one. The first two wait in the moments."""
    low, high = min(whitening.mean[i], whitening.variance[i]), max(whitening.mean[i], whitening.variance[i])
    if whitening.labels < FIRST:
        whitening.mean[i], whitening.variance[i] = whitening.variance[i], number
    else:
        whitening.mean[i] = median = min(max(number, low), high)
        whitening.variance[i] = min(median - min(low, number), max(high, number) - median) ** 2


@inlined
def _add_moments(whitening: Whitening, classes: Means, given: Given, y: int, step: float) -> None:
    part = whitening.precision.shape[1]
    for i in range(whitening.length):
        if whitening.labels <= FIRST:
            _start_moments(whitening, i, given.numbers[i])
            continue
        deviation = given.numbers[i] - whitening.mean[i]
        whitening.mean[i] += step * deviation
        whitening.variance[i] = (1 - step) * (whitening.variance[i] + step * deviation**2)
    for j in blocks(whitening.length):
        residual = (given.numbers[j] - classes.means[y, j]) * whitening.scale[j]
        given.standard[j] = minimum(maximum(residual, -FARTHEST), FARTHEST)
    for i in range(whitening.length):
        start, residual = i - i % part, given.standard[i]
        for j in blocks(i - start + 1):
            whitening.covariance[i, j] += step * (residual * given.standard[j + start] - whitening.covariance[i, j])


@kernel
def learn_covariance(whitening: Whitening, classes: Means, given: Given, y: int) -> bool:
    """Follows `learn_mean`, and overwrites `standard`. Says whether the covariance was inverted anew."""
    whitening.labels += 1
    remembered = min(whitening.labels, MEMORY)
    stride = 1 + int(remembered) // SAMPLED
    if whitening.labels % stride == 0:
        _add_moments(whitening, classes, given, y, stride / remembered)
    is_due = whitening.labels >= max(whitening.next_inversion, FIRST)
    if is_due:
        _invert(whitening)
    return is_due


@kernel
def refresh(whitening: Whitening, means: Means, outcomes: int) -> None:
    """Set the weights, as after an inversion. The first vectors could not be cut, so they are now."""
    for k in range(outcomes):
        for at in range(whitening.length if whitening.labels == FIRST else 0):
            if whitening.scale[at]:
                centre, reach = whitening.centre[at], 1 / whitening.scale[at]
                means.means[k, at] = min(max(means.means[k, at], centre - reach), centre + reach)
        _set_weights(whitening, means, k)
