"""All that the hot loop asks of the learner.

For a message: `score`, `predict`, `observe`. For its label: `add_class` and `add_value` where one is new, `score`,
`learn`. The functions defined here tell the engine's detectors and reports what the learner makes of the text.
"""

import math

from streamadj.compiled import Floats, inlined, viewing
from streamadj.learn import following, likelihood, priors
from streamadj.learn.heads import Head
from streamadj.learn.scoring import fetch, observe, predict, score
from streamadj.learn.sizes import Sizes
from streamadj.learn.state import Learner
from streamadj.learn.training import add_class, add_value, learn, learn_selection, weighs_labels

__all__ = [
    "add_class",
    "add_value",
    "fetch",
    "learn",
    "learn_selection",
    "observe",
    "predict",
    "score",
    "weighs_labels",
]

ENOUGH_LABELS = 100
"""Before that many, nothing is said of what the text tells about a confounder."""
HALF_TRUST = 0.15
"""Trust is halved by a predictability this low, and again by an allowance this high."""


@inlined
def staleness(learner: Learner) -> float:
    """From 0, where the newest message has its label, toward 1."""
    return priors.staleness(learner.progress)


@inlined
def predictability(learner: Learner, m: int) -> float:
    """The share of the uncertainty about confounder m, given y, that the text removes. NaN until that is known."""
    own = learner.likelihood.confounders[m]
    return likelihood.predictability(own) if learner.adjusts and own.loss.weight >= ENOUGH_LABELS else math.nan


@inlined
def trust(learner: Learner, m: int) -> float:
    """From 0 to 1: how far the text can be believed about the tie of confounder m."""
    values, classes = max(learner.dimensions.values[m], 2), max(learner.dimensions.classes, 2)
    allowance = following.tie_allowance(learner.tracker.familiarity, learner.ties[m], values, classes)
    told = likelihood.predictability(learner.likelihood.confounders[m])
    return told**2 / (told**2 + HALF_TRUST**2) * HALF_TRUST**2 / (allowance**2 + HALF_TRUST**2)


@inlined
def class_head(learner: Learner) -> Head:
    """The head that gives a text's likelihood in each class, free of the confounders where the learner adjusts."""
    own = learner.likelihood
    return own.label[own.chosen] if learner.adjusts else learner.head


@viewing
def cells_by_text(learner: Learner, m: int) -> Floats:
    """p(y,z) from the last few hundred texts, which gives `r_text`."""
    return learner.tracker.confounders[m].reported


@inlined
def add_text_evidence(learner: Learner, sizes: Sizes, m: int, cells: Floats) -> None:
    """Add the observed message's posterior over the cells, as if y and z were independent, for the shift detector."""
    own, pz, usual = learner.likelihood, learner.ties[m].pz, learner.shares.by_memory[priors.LONG]
    a, b, of_classes, of_values = own.label[own.chosen].likelihood, own.confounders[m].head.likelihood, 0.0, 0.0
    for y in range(sizes.classes):
        of_classes += a[y] * usual[y]
    for z in range(sizes.values[m]):
        of_values += b[z] * pz[z]
    for z in range(sizes.values[m]):
        of_value = b[z] * pz[z] / (of_classes * of_values)
        for y in range(sizes.classes):
            cells[z, y] += of_value * a[y] * usual[y]
