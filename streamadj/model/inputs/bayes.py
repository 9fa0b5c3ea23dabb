"""Two forms of naive Bayes on the table's counts.

They need far fewer labels than a logistic model does, and do not depend on their order. The complement form judges
each outcome by the counts outside it, which suits uneven classes (Rennie and others, "Tackling the Poor Assumptions of
Naive Bayes Text Classifiers", 2003). The multinomial form suits many classes that each have words of their own.
"""

from typing import Annotated

from streamadj.compiled import Floats, State, inlined, kernel
from streamadj.compiled.lanes import blocks, maximum, spread, total
from streamadj.model.distributions import MISSING, PerOutcome
from streamadj.model.table import Scores, Table

FIRST_BETAS = 0.4, 0.2
LONGEST = 10.0
"""A text adds at most this many times the mean length to its outcome's mass, so that one book cannot unbalance it."""
STALE = 1.001
"""The scales are worked out again once a mass has grown by this factor."""


class Bayes(State):
    column: int  # Of the first outcome's counts.
    exact_mass: Annotated[Floats, "outcomes"]  # Each outcome's counts, summed over the features.
    mass: PerOutcome  # The same at the last `refresh`, in 32 bits.
    total: float  # The same for all labels, also those whose outcome was missing.
    factor: float  # Of the score.


@kernel
def refresh(bayes: Bayes, table: Table, outcomes: int) -> None:
    """Scale the counts outside each outcome to what they would be if all outcomes had the same mass.

    Of K outcomes, each changes the counts outside it by about 1/K, which the factor K/4 makes up for. K is the
    effective number, (Σ mass)² / Σ mass², which a few stray labels do not change.
    """
    for outcome in range(outcomes):
        bayes.mass[outcome] = bayes.exact_mass[outcome]
    masses = squares = spread(0)
    for k in blocks(outcomes):
        masses, squares = masses + bayes.mass[k], squares + bayes.mass[k] * bayes.mass[k]
    effective = max(total(masses) ** 2 / (total(squares) + 1), 2.0)
    bayes.factor, even = effective / 4, (bayes.total + effective) * (effective - 1) / effective
    for k in blocks(outcomes):
        scale, here = even / (maximum(bayes.total - bayes.mass[k], spread(0)) + (effective - 1)), k < outcomes
        table.scales[k + bayes.column] = here * scale + (1 - here) * table.scales[k + bayes.column]
        share = bayes.mass[k] * (1 / (bayes.total + 1))
        table.shares[k + bayes.column] = here * share + (1 - here) * table.shares[k + bayes.column]


@inlined
def score(bayes: Bayes, scores: Scores, outcomes: int, out: Floats, row: int) -> None:
    """Write −K/4·Σᵢ xᵢ·log(1 + the scaled count of feature i outside k), and Σᵢ xᵢ·log(p(i|k) / p(i))."""
    first = scores.sums[bayes.column]
    for k in blocks(outcomes):
        out[row, k] = (first - scores.sums[k + bayes.column]) * bayes.factor * (k < outcomes)
        out[row + 1, k] = scores.ratios[k + bayes.column] * (k < outcomes)


@inlined
def learn(bayes: Bayes, table: Table, scores: Scores, outcomes: int, outcome: int, weight: float) -> None:
    """Leave a label's counts for the table's step."""
    mass = weight * min(scores.features, LONGEST * (bayes.total + scores.features) / (table.labels + 1))
    bayes.total += mass
    if outcome != MISSING:
        bayes.exact_mass[outcome] += mass
        scores.counted[bayes.column + outcome] = weight
    if outcome == MISSING or bayes.exact_mass[outcome] > STALE * bayes.mass[outcome]:
        refresh(bayes, table, outcomes)
