"""Counts of predictions against their labels, for the model and for the plain head. Categories are codes here."""

import math
from typing import Annotated

from streamadj.compiled import Floats, Many, Record, inlined, single
from streamadj.engine.loop.message import NONE, Message
from streamadj.learn.fading import Cells, PerClass
from streamadj.limits import MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES

OF_MODEL, OF_PLAIN = range(2)
LEAST_PROBABILITY = 1e-6
"""Log loss is cut here, since a class that was not yet known had a probability of 0."""


class Tally(Record):
    labels: PerClass
    guesses: Annotated[Floats, 2, MAX_CLASSES]  # OF_MODEL and OF_PLAIN, as in the next two.
    hits: Annotated[Floats, 2, MAX_CLASSES]
    loss: Annotated[Floats, 2]  # The sum of log losses.


class CellTally(Record):
    labels: Cells
    hits: Annotated[Floats, MAX_VALUES, MAX_CLASSES, 2]  # OF_MODEL and OF_PLAIN.


class Tallies(Record):
    """Each comes twice: for the authors who are learned from, and for those held out."""

    overall: Annotated[Many[Tally], 2]
    confounders: Annotated[Many[CellTally], MAX_CONFOUNDERS, 2]


@inlined
def _count_guess(tally: Tally, which: int, guess: int, y: int, probability: float) -> None:
    tally.guesses[which, guess] += 1
    tally.hits[which, y] += guess == y
    tally.loss[which] -= math.log(max(single(probability), LEAST_PROBABILITY))  # As a waiting message keeps it.


@inlined
def count(tallies: Tallies, confounders: int, message: Message, probability: float, plain_probability: float) -> None:
    """Count a prediction against its label, to which the model and the plain head had given these probabilities."""
    if message.guess == NONE:
        return
    y, group = message.label, 1 if message.holdout else 0
    tallies.overall[group].labels[y] += 1
    _count_guess(tallies.overall[group], OF_MODEL, message.guess, y, probability)
    _count_guess(tallies.overall[group], OF_PLAIN, message.plain_guess, y, plain_probability)
    for m in range(confounders):
        if message.z[m] != NONE:
            cells = tallies.confounders[m, group]
            cells.labels[message.z[m], y] += 1
            cells.hits[message.z[m], y, OF_MODEL] += message.guess == y
            cells.hits[message.z[m], y, OF_PLAIN] += message.plain_guess == y
