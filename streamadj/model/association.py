"""The association between the label and one confounder, π(z|y), as the labels show it.

It is counted over a short, a middling and a long memory, which are combined by Bayesian model averaging with a small
chance of a switch. So the estimate is steady while nothing moves, and turns within a few labels when something does.
The short memory keeps its counts only as far as its weight was its own and did not come by a switch, so it counts from
the likeliest point of change.
"""

from typing import Annotated

from streamadj.compiled import Floats, State, inlined, kernel
from streamadj.compiled.lanes import blocks, spread, total
from streamadj.model.distributions import PerCell, flushed

MEMORIES = (20.0, 100.0, 5000.0)
"""In labels."""
SHORT, LONG = 0, len(MEMORIES) - 1
SWITCH = 1e-4
"""The chance, at each label, that another memory becomes the right one."""


class Association(State):
    counts: Annotated[Floats, "f4", len(MEMORIES), "values", "classes"]
    weights: Annotated[Floats, len(MEMORIES)]
    seen: Annotated[Floats, "values"]  # The counts behind p(z), which fade by the setting `pz_memory`.
    exceptions: float  # The long memory's sum of 2·(1 − p(y|z))²: about the labels that z did not give away.
    pseudocounts: float  # In each cell, at the v in use.
    of_class: Annotated[Floats, "f4", len(MEMORIES), "classes"]  # The counts' sums over z.
    margins: Annotated[Floats, len(MEMORIES), "values"]  # Each memory's p(z).
    conditional: PerCell  # π(z|y).


@inlined
def share_by(association: Association, memory: int, z: int, y: int, pseudocounts: float) -> float:
    """π(z|y) = (n(z,y) + m·p(z)) / (n(y) + m), for m pseudocounts in a class."""
    count = association.counts[memory, z, y] + pseudocounts * association.margins[memory, z]
    return count / (association.of_class[memory, y] + pseudocounts)  # type: ignore[no-any-return]


@kernel
def share(association: Association, z: int, y: int, pseudocounts: float) -> float:
    """The same, averaged over the memories."""
    mean = 0.0
    for memory in range(len(MEMORIES)):
        mean += association.weights[memory] * share_by(association, memory, z, y, pseudocounts)
    return mean


@kernel
def refresh(association: Association, values: int, classes: int) -> None:
    seen, pseudocounts = 0.5 * values, association.pseudocounts * values
    for z in range(values):
        seen += association.seen[z]
        for y in blocks(classes):
            association.conditional[z, y] = spread(0)
    for memory in range(len(MEMORIES)):
        whole = 0.0
        for y in blocks(classes):
            association.of_class[memory, y] = spread(0)
        for z in range(values):
            of_value = spread(0)
            for y in blocks(classes):
                of_value += association.counts[memory, z, y]
                association.of_class[memory, y] += association.counts[memory, z, y]
            association.margins[memory, z] = total(of_value) + MEMORIES[0] * (association.seen[z] + 0.5) / seen
            whole += association.margins[memory, z]
        for z in range(values):
            association.margins[memory, z] /= whole
        for y in blocks(classes):
            scale = association.weights[memory] / (association.of_class[memory, y] + pseudocounts)
            for z in range(values):
                count = association.counts[memory, z, y] + pseudocounts * association.margins[memory, z]
                association.conditional[z, y] += scale * count


@kernel
def learn(
    association: Association, prior: Floats, values: int, classes: int, z: int, y: int, weight: float, kept: float
) -> float:
    """Weigh the memories by the chance that each gave z, and count the label. p(z) keeps `kept` of its counts.

    Returns how far the label shows a sudden shift, from 0 to 1: the weight that the short memory gains, where z had
    spoken against y. A burst of one value is thus no shift.
    """
    given_z = spread(0)
    for k in blocks(classes):
        given_z += prior[k] * association.conditional[z, k]
    chance = association.conditional[z, y]
    association.exceptions += (
        2 * (1 - prior[y] * chance / total(given_z)) ** 2 - association.exceptions / MEMORIES[LONG]
    )
    whole, before = 0.0, association.weights[SHORT]
    for memory in range(len(MEMORIES)):
        association.weights[memory] *= share_by(association, memory, z, y, association.pseudocounts * values)
        whole += association.weights[memory]
    for memory in range(len(MEMORIES)):
        stayed = (1 - SWITCH) * association.weights[memory] / whole
        association.weights[memory] = stayed + SWITCH / len(MEMORIES)
        retained = (1 - 1 / MEMORIES[memory]) * (stayed / association.weights[memory] if memory == SHORT else 1.0)
        for value in range(values):
            for k in blocks(classes):
                faded = flushed(association.counts[memory, value, k] * retained)
                association.counts[memory, value, k] = faded + (k == y) * (weight * (value == z))
    for value in range(values):
        association.seen[value] = kept * association.seen[value] + weight * (value == z)
    refresh(association, values, classes)
    return float(max(association.weights[SHORT] - before, 0.0) * max(1 - chance / total(given_z), 0.0))
