"""p(s|x), the chance that a message gets its label within the horizon, and the weights that undo it.

Messages are learned from at their horizon, labelled or not, in their own order. Learning s = 1 as labels come, and
s = 0 a horizon later, would make every new word look like a reason to be labelled.
"""

import math

from streamadj.compiled import Floats, Record, Unsaved, inlined, kernel
from streamadj.learn import fading, heads
from streamadj.learn.example import Example
from streamadj.learn.fading import Mean, PerClass
from streamadj.learn.heads import Head
from streamadj.learn.table import Half

POPULATIONS = ("off", "general", "unlabelled")
OFF, GENERAL, UNLABELLED = range(3)

MEMORY = 5000.0
"""Messages that make up p(s) and the diagnosis."""
ENOUGH = 200
"""Messages past their horizon before any weight differs from 1."""
FARTHEST = 14.0
"""Log-odds are cut here, which is one in a million."""


class Residuals(Record):
    """Weighted sums of [y = k] − p(y = k|x)."""

    count: int  # Labels.
    weight: float  # The sum of their weights.
    square_weight: float  # And of their squares.
    total: PerClass
    squares: PerClass


class Selection(Record):
    population: Unsaved[int]  # Its index in POPULATIONS.
    max_weight: Unsaved[float]
    head: Head  # The text's likelihood if it stays unlabelled, and if it is labelled. Its only input is the words.
    settled: int  # Messages past their horizon.
    labelled: Mean  # p(s).
    loss: Mean  # The log loss of p(s|x).
    blind_loss: Mean  # That of p(s).
    uncovered: Mean  # The share of messages whose weight would be clipped.
    weighed: int  # Labels that were given a weight.
    clipped: int  # Those whose weight was clipped.
    weight: float  # The sum of the weights.
    square_weight: float  # And of their squares.
    guessed: float  # The weight of the labels whose message had a prediction.
    hits: float  # Of those that the model got right.
    plain_hits: float  # Of those that the plain head got right.
    audited_hits: int  # Audited labels that the model got right.
    all_residuals: Residuals
    audited_residuals: Residuals


@inlined
def _share(selection: Selection) -> float:
    return (selection.labelled.total + 0.5) / (selection.labelled.weight + 1)


@kernel
def propensity(selection: Selection, half: Half) -> float:
    """p(s = 1|x) of the scored text."""
    head, share = selection.head, _share(selection)
    heads.evaluate(head, half, 2, 1)
    log_odds = head.score[1] - head.score[0] + math.log(share / (1 - share))
    return 1 / (1 + math.exp(-min(max(log_odds, -FARTHEST), FARTHEST)))


@kernel
def learn_selection(selection: Selection, half: Half, labelled: bool) -> None:
    """Learn from the scored text, whose horizon has passed, and leave its column's error for the table's step."""
    chance, share = propensity(selection, half), _share(selection)
    fading.add(selection.loss, -math.log(chance if labelled else 1 - chance), 1.0, MEMORY)
    fading.add(selection.blind_loss, -math.log(share if labelled else 1 - share), 1.0, MEMORY)
    fading.add(selection.uncovered, 1.0 * (share / chance > selection.max_weight), 1.0, MEMORY)
    fading.add(selection.labelled, 1.0 * labelled, 1.0, MEMORY)
    selection.head.proba[0], selection.head.proba[1] = 1 - chance, chance
    heads.learn(selection.head, half, 2, 1, 1 * labelled, 1.0)
    selection.settled += 1


@kernel
def _note_residuals(residuals: Residuals, proba: Floats, classes: int, y: int, weight: float) -> None:
    residuals.count += 1
    residuals.weight += weight
    residuals.square_weight += weight * weight
    for k in range(classes):
        residual = (k == y) - proba[k]
        residuals.total[k] += weight * residual
        residuals.squares[k] += weight * residual * residual


@kernel
def weigh_label(selection: Selection, half: Half, plain: Floats, classes: int, example: Example) -> float:
    """The clipped weight of the scored text's label, to which the plain head gave the probabilities `plain`.

    For all messages it is p(s) / p(s|x), and for the unlabelled that times (1 − p(s|x)) / (1 − p(s)). These are Lemmas
    1 and 2 of Smith and Elkan, "Making Generative Classifiers Robust to Selection Bias" (2007).
    """
    general = weight = 1.0
    if selection.settled >= ENOUGH:
        chance, share = propensity(selection, half), _share(selection)
        general = share / chance
        weight = general * (1 - chance) / (1 - share) if selection.population == UNLABELLED else general
    selection.weighed += 1
    selection.clipped += weight > selection.max_weight
    weight = min(weight, selection.max_weight)
    selection.weight += weight
    selection.square_weight += weight * weight
    selection.guessed += weight * example.guessed
    selection.hits += weight * example.hit
    selection.plain_hits += weight * example.plain_hit
    _note_residuals(selection.all_residuals, plain, classes, example.y, min(general, selection.max_weight))
    if example.audited and example.guessed:
        selection.audited_hits += example.hit
        _note_residuals(selection.audited_residuals, plain, classes, example.y, 1.0)
    return weight
