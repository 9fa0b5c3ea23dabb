"""One confounder's part in the adjusted model, whose likelihood for a cell is L(y,z) ∝ A(y)·Πₘ Bₘ(zₘ).

That likelihood holds still while p(y,z) moves. A and each B are heads. The inputs are confounded, so each head also
gets the other side's inputs, carried over through the association in all labels so far, and learns how much of them to
subtract. With n inputs, the rows of a head are:

    A   its words, the plain words,          the n class scores,          the n value scores carried over
    B   its words, the plain words carried,  the n class scores carried,  the n value scores

A learns p(y|x,z) and B learns p(z|x). Where y and z agree without exception, B thus gets all the credit, which is right
if z is why the texts differ.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, State, inlined, kernel
from streamadj.compiled.lanes import blocks, spread, total
from streamadj.model.association import Association
from streamadj.model.distributions import Mean, PerCell, PerClass, PerValue, add, normalise
from streamadj.model.following import AssociationByText
from streamadj.model.heads import Head, HeadScratch
from streamadj.model.inputs import Scorers
from streamadj.model.strength import Strength
from streamadj.model.table import LARGEST_COUNT
from streamadj.model.tuner import HitRates

PREDICTABILITY_MEMORY = 2000.0
"""In labels."""


class Confounder(State):
    values: int
    room: int  # The values that the table has columns for.
    head: Annotated[Head, {"outcomes": "values", "inputs": "adjusted_inputs"}]  # B.
    scorers: Annotated[Scorers, {"outcomes": "values"}]
    cells: PerCell  # All labels so far.
    of_class: PerClass  # Their sums.
    of_value: PerValue
    labels: float
    loss: Mean  # The log loss of p(z|x,y).
    blind_loss: Mean  # That of π(z|y).
    association: Association
    strength: Strength
    hit_rates: HitRates
    by_text: AssociationByText


class ConfounderScratch(State):
    head: Annotated[HeadScratch, {"outcomes": "values", "inputs": "adjusted_inputs"}]
    evidence: PerClass  # Σ_z B(z)·π(z|y), with the labels' π: what the text tells of y by way of z.
    believed: PerClass  # The same, with the experts' π moved toward the text's as far as that is believed.
    growth: PerValue


@inlined
def carry_over(
    confounder: Confounder, plain: Floats, rows: int, b: Floats, a: Floats, values: int, classes: int
) -> None:
    """Give each value the mean class scores of its labels, less those of all labels, and each class likewise.

    `plain` has the `rows` inputs of the plain head, and `b` and `a` those of the heads B and A.
    """
    per_label = 1 / (confounder.labels + 1e-9)
    for j in range(rows):
        for block in blocks(values):
            b[1 + j, block] = spread(0)
    for z in range(values):
        share, scale = confounder.of_value[z] * per_label, 1 / (confounder.of_value[z] + 1)
        for j in range(rows):
            carried = spread(0)
            for y in blocks(classes):
                excess = confounder.cells[z, y] - confounder.of_class[y] * share
                carried += excess * plain[j, y]
                if j:
                    a[rows + j, y] += excess * b[rows + j, z] / (confounder.of_class[y] + 1)
            b[1 + j, z] = total(carried) * scale


@inlined
def write_evidence(likelihood: Floats, conditional: Floats, values: int, classes: int, out: Floats) -> None:
    """Σ_z B(z)·π(z|y)."""
    for y in blocks(classes):
        evidence = spread(0)
        for z in range(values):
            evidence += conditional[z, y] * likelihood[z]
        out[y] = evidence


@inlined
def set_value_proba(confounder: Confounder, room: ConfounderScratch, proba: Floats, values: int, classes: int) -> None:
    """p(z|x) = Σ_y p(y|x)·p(z|x,y), given the adjusted p(y|x)."""
    for block in blocks(values):
        room.head.proba[block] = spread(0)
    for z in range(values):
        joint = spread(0)
        for y in blocks(classes):
            joint += proba[y] * confounder.association.conditional[z, y] / room.evidence[y]
        room.head.proba[z] = total(joint) * room.head.likelihood[z]
    normalise(room.head.proba, values)


@kernel
def _halve(confounder: Confounder) -> None:
    for y in blocks(len(confounder.of_class)):
        confounder.of_class[y] /= 2
        for z in range(len(confounder.of_value)):
            confounder.cells[z, y] /= 2
    for block in blocks(len(confounder.of_value)):
        confounder.of_value[block] /= 2
    confounder.labels /= 2


@inlined
def count(confounder: Confounder, room: ConfounderScratch, z: int, y: int, weight: float) -> None:
    blind = confounder.association.conditional[z, y]
    add(confounder.blind_loss, -math.log(blind), weight, PREDICTABILITY_MEMORY)
    add(confounder.loss, -math.log(blind * room.head.likelihood[z] / room.evidence[y]), weight, PREDICTABILITY_MEMORY)
    confounder.cells[z, y] += weight
    confounder.of_class[y] += weight
    confounder.of_value[z] += weight
    confounder.labels += weight
    if confounder.labels > LARGEST_COUNT:
        _halve(confounder)


@inlined
def predictability(confounder: Confounder) -> float:
    """The share of the uncertainty about z, given y, that the text removes."""
    return max(1 - confounder.loss.total / confounder.blind_loss.total, 0.0) if confounder.blind_loss.total > 0 else 0.0
