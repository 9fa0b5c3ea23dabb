"""What the labels say of p(y), and of each confounder's tie to the label, π(z|y).

Both are counted over a short, a middling and a long memory. The three are averaged by their credence: the probability,
given how well each has predicted the labels, that it is the right one now. So an estimate is steady while nothing
moves, and turns within a few labels when something does.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Record, Unsaved, inlined
from streamadj.learn import fading
from streamadj.learn.example import Progress
from streamadj.learn.fading import Cells, PerClass, PerValue
from streamadj.learn.softmax import normalise
from streamadj.limits import MAX_CLASSES, MAX_VALUES

MEMORIES = (20.0, 100.0, 5000.0)
SHORT, MIDDLING, LONG = range(len(MEMORIES))
SWITCH = 1e-4
"""The chance, at each label, that another memory becomes the right one."""
STALE_AFTER = 100.0
"""Messages behind the newest labelled one, at which the latest labels keep 1/e of their say about today."""

PerMemory = Annotated[Floats, len(MEMORIES)]


class Credence(Record):
    of: PerMemory
    chances: Unsaved[PerMemory]  # What each memory gave the label.


class ClassShares(Record):
    counts: Annotated[Floats, len(MEMORIES), MAX_CLASSES]
    credence: Credence
    by_memory: Unsaved[Annotated[Floats, len(MEMORIES), MAX_CLASSES]]
    labelled: Unsaved[PerClass]  # p(y) at the newest label.
    today: Unsaved[PerClass]  # That, or the long memory's as far as labels are stale.


class Tie(Record):
    counts: Annotated[Floats, len(MEMORIES), MAX_VALUES, MAX_CLASSES]
    credence: Credence
    seen: PerValue  # The counts behind p(z), which fade by the setting `pz_memory`.
    exceptions: float  # The long memory's sum of 2·(1 − π(y|z))²: about the labels that z did not give away.
    of_class: Unsaved[Annotated[Floats, len(MEMORIES), MAX_CLASSES]]  # The counts' sums over z.
    margins: Unsaved[Annotated[Floats, len(MEMORIES), MAX_VALUES]]  # Each memory's p(z).
    pz: Unsaved[PerValue]
    conditional: Unsaved[Cells]  # π(z|y), at the v in use.
    pseudocounts: Unsaved[float]  # Of that v.


@inlined
def staleness(progress: Progress) -> float:
    """From 0, where the newest message has its label, toward 1."""
    behind = progress.messages - progress.newest_labelled
    return 1 - math.exp(-behind / STALE_AFTER) if behind else 0.0


@inlined
def _judge_memories(credence: Credence) -> None:
    """Bayes's rule on `chances`, and then the chance of a switch."""
    for memory in range(len(MEMORIES)):
        credence.of[memory] *= credence.chances[memory]
    normalise(credence.of, len(MEMORIES))
    for memory in range(len(MEMORIES)):
        credence.of[memory] += SWITCH * (1 / len(MEMORIES) - credence.of[memory])


@inlined
def estimate_shares(shares: ClassShares, classes: int) -> None:
    """The long memory starts with one label of each class, and the others with two labels of the long one's shares."""
    for y in range(classes):
        shares.labelled[y] = 0.0
    for memory in range(LONG, -1, -1):
        for y in range(classes):
            start = 1.0 if memory == LONG else 2 * shares.by_memory[LONG, y]
            shares.by_memory[memory, y] = shares.counts[memory, y] + start
        normalise(shares.by_memory[memory], classes)
        for y in range(classes):
            shares.labelled[y] += shares.credence.of[memory] * shares.by_memory[memory, y]


@inlined
def set_today(shares: ClassShares, classes: int, stale: float) -> None:
    for y in range(classes):
        shares.today[y] = shares.labelled[y] + stale * (shares.by_memory[LONG, y] - shares.labelled[y])


@inlined
def count_class(shares: ClassShares, classes: int, y: int, weight: float) -> None:
    for memory in range(len(MEMORIES)):
        shares.credence.chances[memory] = shares.by_memory[memory, y]
        fading.count(shares.counts[memory], classes, y, weight, 1 - 1 / MEMORIES[memory])
    _judge_memories(shares.credence)


@inlined
def _share_by(tie: Tie, memory: int, z: int, y: int, pseudocounts: float) -> float:
    counts, of_class = float(tie.counts[memory, z, y]), float(tie.of_class[memory, y])
    return (counts + pseudocounts * float(tie.margins[memory, z])) / (of_class + pseudocounts)


@inlined
def share(tie: Tie, z: int, y: int, pseudocounts: float) -> float:
    """π(z|y) = (n(z,y) + m·p(z)) / (n(y) + m), for m pseudocounts, averaged over the memories."""
    total = 0.0
    for memory in range(len(MEMORIES)):
        total += tie.credence.of[memory] * _share_by(tie, memory, z, y, pseudocounts)
    return total


@inlined
def lasting_share(tie: Tie, z: int, y: int) -> float:
    """π(z|y) by the long memory alone, at the v in use."""
    return _share_by(tie, LONG, z, y, tie.pseudocounts)


@inlined
def estimate_tie(tie: Tie, values: int, classes: int, pseudocounts: float) -> None:
    tie.pseudocounts = pseudocounts
    for z in range(values):
        tie.pz[z] = tie.seen[z] + 0.5
    normalise(tie.pz, values)
    for memory in range(len(MEMORIES)):
        for y in range(classes):
            tie.of_class[memory, y] = 0.0
        for z in range(values):
            tie.margins[memory, z] = MEMORIES[SHORT] * tie.pz[z]
            for y in range(classes):
                tie.margins[memory, z] += tie.counts[memory, z, y]
                tie.of_class[memory, y] += tie.counts[memory, z, y]
        normalise(tie.margins[memory], values)
    for z in range(values):
        for y in range(classes):
            tie.conditional[z, y] = share(tie, z, y, pseudocounts)


@inlined
def judge_tie(tie: Tie, shares: ClassShares, classes: int, z: int, y: int) -> float:
    """Judge the memories by a label, and return how far it tells of a sudden shift, from 0 to 1.

    That is the credence that the short memory gains, where z had spoken against y. A burst of one z is no shift.
    """
    given_z, before = 0.0, float(tie.credence.of[SHORT])
    for other in range(classes):
        given_z += shares.labelled[other] * tie.conditional[z, other]
    missed = 1 - shares.labelled[y] * tie.conditional[z, y] / given_z
    tie.exceptions += 2 * missed * missed - tie.exceptions / MEMORIES[LONG]
    for memory in range(len(MEMORIES)):
        tie.credence.chances[memory] = _share_by(tie, memory, z, y, tie.pseudocounts)
    _judge_memories(tie.credence)
    return max(float(tie.credence.of[SHORT]) - before, 0.0) * max(1 - float(tie.conditional[z, y]) / given_z, 0.0)


@inlined
def count_cell(tie: Tie, values: int, classes: int, z: int, y: int, weight: float) -> None:
    for memory in range(len(MEMORIES)):
        fading.fade(tie.counts[memory], values, classes, 1 - 1 / MEMORIES[memory])
        tie.counts[memory, z, y] += weight
