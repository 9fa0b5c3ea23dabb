"""The class prior p(y), from labels that may come in bursts or in batches.

Classes are counted over several memories, and the estimates are interpolated with weights that online EM learns, as in
a cache language model (Kuhn and De Mori, "A Cache-Based Natural Language Model for Speech Recognition", 1990). So the
latest labels count only in a stream whose classes have come in bursts before.

A batch is a run of labels of one class that those weights do not explain, as when someone enters confirmed cases. A
hidden Markov model with two states tells it from the stream. The heads learn beside the batch's prior, so that they
take no bias from it, and predictions ignore it.
"""

from typing import Annotated

from streamadj.compiled import Floats, State, inlined, kernel
from streamadj.compiled.lanes import blocks, spread, total
from streamadj.model.distributions import PerClass, flushed

MEMORIES = (3.0, 20.0, 200.0, 5000.0)
"""In labels."""
LONG = len(MEMORIES) - 1
WEIGHT_MEMORY = 200.0
"""Labels over which the memories' weights are learned."""
LEAST_WEIGHT = 1e-3
BATCH_START = 1e-4
"""The chance, at each label, that a batch begins."""
BATCH_LENGTH = 20.0
"""A batch is expected to go on for this many labels, and for half as many as it has had."""
NEW_CLASS_IN_BATCH = 0.95
"""The chance that a class's first label is a batch's."""
NEW_CLASS_RUN = 10.0
"""A class that has come only in one run counts one more for each so many labels, so that it soon has an even share."""
AGE = 3.0
"""A memory has half its weight for a message that is this many of its lengths behind the newest labelled one."""
PSEUDOCOUNT = 5.0
"""Of each class. One with only a label or two, which may be junk, gets less."""


class Prior(State):
    counts: Annotated[Floats, "f4", len(MEMORIES), "classes"]
    labels: PerClass  # Of each class, unfaded.
    batched: PerClass  # How many of those came in batches.
    weights: Annotated[Floats, len(MEMORIES)]
    last: int  # The newest label.
    run: int  # How many of the newest labels are the same.
    in_batch: float  # The probability that the next label continues a batch of that class.
    shares: Annotated[Floats, "f4", len(MEMORIES), "classes"]  # By each memory.
    usual: PerClass  # Their interpolation.
    of_label: PerClass  # The prior of the next label, which may be a batch's.


@inlined
def _pseudocounts(labels: Floats) -> Floats:
    return PSEUDOCOUNT * (labels * labels + 0.5) / (labels * labels + 5)


@kernel
def refresh(prior: Prior, classes: int) -> None:
    """The long memory starts with pseudocounts, and the others with one label of the long one's shares."""
    for y in blocks(classes):
        prior.usual[y] = spread(0)
    for memory in range(LONG, -1, -1):
        sums = spread(0)
        for y in blocks(classes):
            start = _pseudocounts(prior.labels[y]) * (y < classes) if memory == LONG else prior.shares[LONG, y]
            prior.shares[memory, y] = prior.counts[memory, y] + start
            sums += prior.shares[memory, y]
        whole = total(sums)
        for y in blocks(classes):
            prior.shares[memory, y] /= whole
            prior.usual[y] += prior.weights[memory] * prior.shares[memory, y]
    for y in blocks(classes):
        prior.of_label[y] = prior.usual[y] + prior.in_batch * ((y == prior.last) - prior.usual[y])


@inlined
def begin_batch(prior: Prior, classes: int, y: int) -> None:
    """The first label of a class is taken for a batch's. It may be a typo, and says little of the other classes."""
    prior.last, prior.run, prior.in_batch = y, 0, NEW_CLASS_IN_BATCH
    refresh(prior, classes)


@inlined
def is_batch(prior: Prior, y: int) -> bool:
    return y == prior.last and prior.in_batch > 0.5


@inlined
def _shortfall(prior: Prior, classes: int, y: int) -> float:
    """What a batch's label adds to the long memory.

    That is nothing while most labels of the other classes have come in the stream, which then shows the shares. Where
    they came in batches too, it is enough to give this class its share of all the labels.
    """
    labels, batched, share = spread(0), spread(0), prior.shares[LONG, y]
    if prior.run > prior.labels[y] and share * classes < 1:
        return 1 + prior.run / NEW_CLASS_RUN
    for k in blocks(classes):
        labels, batched = labels + prior.labels[k], batched + prior.batched[k]
    is_sorted = 2 * (total(batched) - prior.batched[y]) >= total(labels) - prior.labels[y]
    return 1.0 if is_sorted and share * (total(labels) + 1) < prior.labels[y] + 1 else 0.0


@kernel
def learn(prior: Prior, classes: int, y: int, weight: float) -> None:
    prior.run = prior.run * (y == prior.last) + 1
    batch = prior.in_batch / float(prior.of_label[y]) if y == prior.last else 0.0
    ordinary = max(1 - batch, 0.0)
    lasting = max(_shortfall(prior, classes, y), ordinary)
    step, sums = ordinary / WEIGHT_MEMORY, 0.0
    for memory in range(len(MEMORIES)):
        responsibility = prior.weights[memory] * prior.shares[memory, y] / prior.usual[y]
        prior.weights[memory] = max(
            prior.weights[memory] + step * (responsibility - prior.weights[memory]), LEAST_WEIGHT
        )
        sums += prior.weights[memory]
        counted = lasting if memory == LONG else ordinary
        for k in blocks(classes):
            change = weight * (k == y) - prior.counts[memory, k] * (1 / MEMORIES[memory])
            prior.counts[memory, k] = flushed(prior.counts[memory, k] + counted * change)
    for memory in range(len(MEMORIES)):
        prior.weights[memory] /= sums
    prior.labels[y] += 1
    prior.batched[y] += 1 - ordinary
    goes_on = 1 - 1 / (BATCH_LENGTH + prior.run / 2)
    prior.last, prior.in_batch = y, (1 - ordinary) * goes_on + ordinary * BATCH_START
    refresh(prior, classes)


@inlined
def write_current(prior: Prior, classes: int, behind: float, out: Floats) -> None:
    """The prior of a message that comes so many after the newest labelled one. A short memory goes stale first."""
    for y in blocks(classes):
        out[y] = prior.shares[LONG, y] if behind else prior.usual[y]
    for memory in range(LONG if behind else 0):
        weight = prior.weights[memory] / (1 + (behind / (AGE * MEMORIES[memory])) ** 2)
        for y in blocks(classes):
            out[y] += weight * (prior.shares[memory, y] - prior.shares[LONG, y])
