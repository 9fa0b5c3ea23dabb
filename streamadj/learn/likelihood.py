"""The likelihood of a text in each cell, L(y,z) ∝ A(y)·Πₘ Bₘ(zₘ), which holds still while p(y,z) moves.

A and each B are heads. Naive Bayes and the plain model's words are confounded, so each head also has an input from
which it learns what to take out of them: the other side's score, carried over through the tie in all labels so far.

A learns p(y|x,z) and B learns p(z|x). Where y and z agree without exception, B thus gets all the credit, which is right
if z is why the texts differ.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Many, Record, Unsaved, inlined
from streamadj.learn import bayes, fading, heads
from streamadj.learn.bayes import Bayes
from streamadj.learn.fading import Cells, Mean, PerClass, PerValue
from streamadj.learn.heads import BAYES, INPUTS, PLAIN_WORDS, TIED_BAYES, WORDS, Head
from streamadj.learn.softmax import normalise
from streamadj.learn.table import Half
from streamadj.limits import MAX_CANDIDATES, MAX_CONFOUNDERS

PREDICTABILITY_MEMORY = 2000.0


class ConfounderLikelihood(Record):
    head: Head  # B.
    bayes: Bayes
    cells: Cells  # All labels so far.
    of_class: PerClass  # Their sums.
    of_value: PerValue
    loss: Mean  # The log loss of p(z|x,y).
    blind_loss: Mean  # That of π(z|y).
    evidence: Unsaved[PerClass]  # Σ_z B(z)·π(z|y), with the labels' π: what the text tells of y by way of z.


class Likelihood(Record):
    count: Unsaved[int]  # Heads for A: one, or one for each candidate v where Equation 8 chooses among them.
    chosen: int  # The one in use.
    label: Annotated[Many[Head], MAX_CANDIDATES]
    confounders: Annotated[Many[ConfounderLikelihood], MAX_CONFOUNDERS]
    tied: Unsaved[PerClass]  # The input TIED_BAYES of A.


@inlined
def _carry_over(own: ConfounderLikelihood, plain: Head, tied: Floats, values: int, classes: int) -> None:
    """Give each class the mean score of its labels' values, less that of all labels, and each value likewise."""
    labels, of_values, of_bayes, of_words = 1e-9, 0.0, 0.0, 0.0
    for y in range(classes):
        labels += own.of_class[y]
        of_bayes += own.of_class[y] * plain.inputs[y, BAYES]
        of_words += own.of_class[y] * plain.inputs[y, WORDS]
    for z in range(values):
        of_values += own.of_value[z] * own.bayes.score[z]
        by_bayes = by_words = 0.0
        for y in range(classes):
            by_bayes += own.cells[z, y] * (plain.inputs[y, BAYES] - of_bayes / labels)
            by_words += own.cells[z, y] * (plain.inputs[y, WORDS] - of_words / labels)
        own.head.inputs[z, BAYES] = own.bayes.score[z]
        own.head.inputs[z, TIED_BAYES] = by_bayes / (own.of_value[z] + 1)
        own.head.inputs[z, PLAIN_WORDS] = by_words / (own.of_value[z] + 1)
    for y in range(classes):
        total = 0.0
        for z in range(values):
            total += own.cells[z, y] * (own.bayes.score[z] - of_values / labels)
        tied[y] += total / (own.of_class[y] + 1)


@inlined
def weigh_values(
    own: ConfounderLikelihood, half: Half, plain: Head, conditional: Floats, tied: Floats, values: int, classes: int
) -> None:
    """Set one confounder's B and its evidence for the scored bag, and add its part to `tied`."""
    bayes.read(own.bayes, half, values)
    _carry_over(own, plain, tied, values, classes)
    heads.evaluate(own.head, half, values, INPUTS)
    for y in range(classes):
        evidence = 0.0
        for z in range(values):
            evidence += own.head.likelihood[z] * conditional[z, y]
        own.evidence[y] = evidence


@inlined
def weigh_classes(likelihood: Likelihood, half: Half, plain: Head, classes: int) -> None:
    """Set A for the scored bag, after every confounder's `weigh_values`."""
    for h in range(likelihood.count):
        head = likelihood.label[h]
        for y in range(classes):
            head.inputs[y, BAYES], head.inputs[y, PLAIN_WORDS] = plain.inputs[y, BAYES], plain.inputs[y, WORDS]
            head.inputs[y, TIED_BAYES] = likelihood.tied[y]
        heads.evaluate(head, half, classes, INPUTS)


@inlined
def set_value_proba(own: ConfounderLikelihood, proba: Floats, conditional: Floats, values: int, classes: int) -> None:
    """p(z|x) = Σ_y p(y|x)·p(z|x,y), given the adjusted p(y|x)."""
    for z in range(values):
        own.head.proba[z] = 0.0
    for y in range(classes):
        without = proba[y] / own.evidence[y]
        for z in range(values):
            own.head.proba[z] += without * conditional[z, y] * own.head.likelihood[z]
    normalise(own.head.proba, values)


@inlined
def count_cell(own: ConfounderLikelihood, conditional: Floats, z: int, y: int, weight: float) -> None:
    blind_loss = -math.log(conditional[z, y])
    loss = blind_loss - math.log(own.head.likelihood[z] / own.evidence[y])
    fading.add(own.loss, loss, weight, PREDICTABILITY_MEMORY)
    fading.add(own.blind_loss, blind_loss, weight, PREDICTABILITY_MEMORY)
    own.cells[z, y] += weight
    own.of_class[y] += weight
    own.of_value[z] += weight


@inlined
def predictability(own: ConfounderLikelihood) -> float:
    """The share of the uncertainty about z, given y, that the text removes."""
    return max(1 - own.loss.total / own.blind_loss.total, 0.0) if own.blind_loss.total > 0 else 0.0
