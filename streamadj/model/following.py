"""Follows p(y) and each association π(z|y) in unlabelled text, by online EM, and says how far to believe the result.

The steps are those of Saerens and others, "Adjusting the Outputs of a Classifier to New a Priori Probabilities" (2002).
EM takes any bias of the heads for a shift. So an estimate is believed only where its log-likelihood ratio against the
labels' estimate, on recent texts, passes a threshold. That grows where labels are few, and where the words have changed
since them.
"""

import math

from streamadj.compiled import Floats, State, inlined, kernel
from streamadj.compiled.lanes import blocks, maximum, spread, total
from streamadj.model.association import LONG, Association
from streamadj.model.distributions import PerCell, PerClass, PerValue, dot, flushed
from streamadj.model.priors import Prior

TEXT_MEMORY = 50.0
"""Messages that make up an estimate."""
SHRINK = 0.1
"""How far it is drawn toward the labels' p(y), or toward independence, so that it does not feed on itself."""
RATIO_MEMORY = 100.0
"""Messages over which the log-likelihood ratio is averaged."""
EMPTY = 1e-3
"""The weight of the labels' shares in an estimate, so that a cell can come back from nothing."""

SHARES_THRESHOLD = 0.06
ASSOCIATION_THRESHOLD = 0.01
"""In nats a message, with many labels and known words. A bias moves p(y) at once, and π only by its square."""
SHARES_PER_NOVELTY = 10.0
ASSOCIATION_PER_NOVELTY = 0.5
SHARES_PER_PARAMETER = 60.0
ASSOCIATION_PER_PARAMETER = 10.0
"""What each free share adds, over the number of labels that tell of it."""
SHARES_PER_RARITY = 25.0
"""What the text's share of a class adds, over that class's labels. With few, its likelihood may be far off."""
WHOLLY = 1.5
"""The ratio, in thresholds, from which an estimate is believed wholly. Belief begins at 1."""


class SharesByText(State):
    counts: PerClass  # The fading mean of the posteriors.
    ratio: float
    excess: PerClass  # The fading mean of p(x|y) / p(x) − 1 over labelled messages of the other classes.


class AssociationByText(State):
    cells: PerCell  # The fading mean of the posteriors.
    ratio: float
    margin: PerValue  # Their p(z),
    conditional: PerCell  # and their π(z|y).


@inlined
def shares_threshold(novelty: float, shares: Floats, prior: Prior, classes: int, labels: float) -> float:
    """For the text's `shares`, where the model rests on so many labels.

    A last run of one class biases the heads, and no label has corrected that. It counts by its length against the rest.
    """
    rarity = learned = spread(0)
    for y in blocks(classes):
        rarity, learned = rarity + shares[y] / (prior.labels[y] + 1), learned + prior.labels[y]
    for_few_labels = max(SHARES_PER_PARAMETER * (classes - 1) / (labels + 1), SHARES_PER_RARITY * total(rarity))
    for_run = prior.run / (max(total(learned) - prior.run, 0.0) + 1)
    return SHARES_THRESHOLD + SHARES_PER_NOVELTY * novelty + for_few_labels + for_run


@inlined
def association_threshold(novelty: float, association: Association, values: int, classes: int) -> float:
    """Only labels that z does not give away tell the words of y from those of z.

    The first free share counts as a half, since it leaves EM little room to fit noise.
    """
    per_label = ASSOCIATION_PER_PARAMETER * ((classes - 1) * (values - 1) - 0.5)
    return ASSOCIATION_THRESHOLD + ASSOCIATION_PER_NOVELTY * novelty + per_label / (association.exceptions + 1)


@inlined
def belief(ratio: float, threshold: float) -> float:
    return min(max((ratio / threshold - 1) / (WHOLLY - 1), 0.0), 1.0)


@inlined
def estimate_shares(by_text: SharesByText, prior: Floats, classes: int, out: Floats) -> None:
    counts = spread(0)
    for y in blocks(classes):
        counts += by_text.counts[y]
    scale = (1 - SHRINK) / (total(counts) + EMPTY)
    for y in blocks(classes):
        out[y] = (by_text.counts[y] + EMPTY * prior[y]) * scale + SHRINK * prior[y]


@inlined
def note_label(by_text: SharesByText, likelihood: Floats, prior: Floats, classes: int, y: int) -> None:
    """See how far a labelled message speaks for the classes that it is not of."""
    scale = 1 / dot(likelihood, prior, classes)
    for k in blocks(classes):
        step = (k < classes) * (1 - (k == y)) * (1 / TEXT_MEMORY)
        by_text.excess[k] += step * (likelihood[k] * scale - 1 - by_text.excess[k])


@inlined
def follow_shares(by_text: SharesByText, likelihood: Floats, shares: Floats, prior: Floats, classes: int) -> None:
    """Score the text's `shares` against the labels' `prior` on a message, and take an EM step.

    A class that even the messages of other classes speak for would grow until it had the whole stream, as one with no
    words of its own does, such as "unsure". So its likelihood is first divided by that bias, in place.
    """
    for y in blocks(classes):
        likelihood[y] /= 1 + maximum(by_text.excess[y], spread(0))
    evidence = dot(likelihood, shares, classes)
    by_text.ratio += (math.log(evidence / dot(likelihood, prior, classes)) - by_text.ratio) * (1 / RATIO_MEMORY)
    for y in blocks(classes):
        by_text.counts[y] += (likelihood[y] * shares[y] / evidence - by_text.counts[y]) * (1 / TEXT_MEMORY)


@kernel
def refresh(by_text: AssociationByText, association: Association, values: int, classes: int) -> None:
    """π(z|y) = (1 − SHRINK)·T(z|y) + SHRINK·T(z), of the table T of cells."""
    whole = 0.0
    for z in range(values):
        of_value = spread(0)
        for y in blocks(classes):
            of_value += by_text.cells[z, y]
        by_text.margin[z] = total(of_value) + EMPTY * association.margins[LONG, z]
        whole += by_text.margin[z]
    for z in range(values):
        by_text.margin[z] /= whole
    for y in blocks(classes):
        of_class = spread(EMPTY)
        for z in range(values):
            of_class += by_text.cells[z, y]
        scale = (1 - SHRINK) / of_class
        for z in range(values):
            count = by_text.cells[z, y] + EMPTY * association.margins[LONG, z]
            by_text.conditional[z, y] = count * scale + SHRINK * by_text.margin[z]


@kernel
def follow_association(
    by_text: AssociationByText,
    association: Association,
    a: Floats,
    b: Floats,
    prior: Floats,
    shares: Floats,
    growth: Floats,
    values: int,
    classes: int,
) -> None:
    """Score the estimate on a message whose likelihood is a(y)·b(z), and take an EM step.

    The labels' π is first scaled to the text's p(z), or a change of p(z) alone would count for the estimate. `prior` is
    the p(y) in use. The step takes the text's own `shares`, so that a change of p(y) is not taken for one of π.
    """
    for z in range(values):
        labelled = spread(0)
        for y in blocks(classes):
            labelled += association.conditional[z, y] * prior[y]
        growth[z] = by_text.margin[z] / total(labelled)
    of_text = of_labels = whole = spread(0)
    for y in blocks(classes):
        from_text = from_labels = scaled = spread(0)
        for z in range(values):
            grown = association.conditional[z, y] * growth[z]
            from_text += by_text.conditional[z, y] * b[z]
            from_labels, scaled = from_labels + grown * b[z], scaled + grown
        of_text += a[y] * prior[y] * from_text
        of_labels += a[y] * prior[y] * from_labels / scaled
        whole += a[y] * shares[y] * from_text
    by_text.ratio += (math.log(total(of_text) / total(of_labels)) - by_text.ratio) * (1 / RATIO_MEMORY)
    evidence = total(whole)
    for y in blocks(classes):
        for z in range(values):
            posterior = by_text.conditional[z, y] * a[y] * shares[y] * (b[z] / evidence)
            by_text.cells[z, y] = flushed(by_text.cells[z, y] + (posterior - by_text.cells[z, y]) * (1 / TEXT_MEMORY))
    refresh(by_text, association, values, classes)
