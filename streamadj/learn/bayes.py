"""Complement naive Bayes on the table's counts, for the label or for a confounder.

It needs far fewer labels than a logistic model does, and does not lean on the latest ones. Each outcome is judged by
the counts outside it, which suits uneven classes (Rennie and others, "Tackling the Poor Assumptions of Naive Bayes Text
Classifiers", 2003).
"""

from typing import Annotated

from streamadj.compiled import Integers, Record, Unsaved, inlined
from streamadj.learn.example import MISSING
from streamadj.learn.fading import PerValue
from streamadj.learn.table import Half
from streamadj.limits import MAX_VALUES

LONGEST = 10.0
"""A text adds at most this many times the mean length to its outcome's mass, so that one book cannot unbalance it."""


class Bayes(Record):
    column: Annotated[Integers, MAX_VALUES]  # Of each outcome's counts.
    mass: PerValue  # Each outcome's counts, summed over the features.
    total: float  # The same for all labels, also those whose outcome was missing.
    score: Unsaved[PerValue]  # For the scored bag.


@inlined
def set_scales(bayes: Bayes, half: Half, outcomes: int) -> None:
    """Scale the counts outside each outcome to what they would be if all outcomes had the same mass."""
    even = (bayes.total + outcomes) * (outcomes - 1) / outcomes
    for k in range(outcomes):
        half.scales[bayes.column[k]] = even / (bayes.total - bayes.mass[k] + outcomes - 1)


@inlined
def read(bayes: Bayes, half: Half, outcomes: int) -> None:
    """scoreₖ = −K/4·Σᵢ xᵢ·log(1 + scaled count of i outside k), less the mean over k.

    Of K outcomes, each changes the counts outside it by about 1/K, which the factor makes up for.
    """
    mean = 0.0
    for k in range(outcomes):
        mean += half.logs[bayes.column[k]] / outcomes
    for k in range(outcomes):
        bayes.score[k] = (mean - half.logs[bayes.column[k]]) * (outcomes / 4)


@inlined
def mass_of(bayes: Bayes, labels: float, features: int) -> float:
    """Of a text with so many features."""
    return min(1.0 * features, LONGEST * (bayes.total + features) / (labels + 1))


@inlined
def count(bayes: Bayes, half: Half, outcome: int, weight: float, mass: float) -> None:
    """Leave a label's counts for the table's step."""
    bayes.total += weight * mass
    if outcome != MISSING:
        bayes.mass[outcome] += weight * mass
        half.counted[bayes.column[outcome]] = weight
