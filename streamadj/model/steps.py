"""All that compiled code asks of a model.

For a message: `score`, `predict`, `observe`. For its label: `add_class` and `add_value` where one is new, `has_room`,
`score` and `learn`. Where there is no room, Python calls `setup.make_room` and `setup.fit`, and tries again.
"""

import math

from streamadj.compiled import Floats, Integers, inlined
from streamadj.model import confounders, selection, tracking
from streamadj.model.scoring import fetch, fetch_weights, observe, predict, score
from streamadj.model.state import Model, Scratch
from streamadj.model.tracking import novelty, staleness
from streamadj.model.training import RESTARTED, RETUNE, add_class, add_value, has_room, learn

__all__ = [
    "RESTARTED",
    "RETUNE",
    "add_class",
    "add_value",
    "fetch",
    "fetch_weights",
    "has_room",
    "learn",
    "novelty",
    "observe",
    "predict",
    "score",
    "staleness",
]

ENOUGH_LABELS = 100
"""Before that many, nothing is said of what the text tells about a confounder."""
HALF_TRUST = 0.15
"""Trust is halved by a predictability this low, and again by a threshold this high."""


@inlined
def predictability(model: Model, m: int) -> float:
    """The share of the uncertainty about confounder m, given y, that the text removes. NaN until that is known."""
    confounder = model.confounders[m]
    return confounders.predictability(confounder) if confounder.loss.weight >= ENOUGH_LABELS else math.nan


@inlined
def trust(model: Model, m: int) -> float:
    """From 0 to 1: how far the text can be believed about the association of confounder m with the label."""
    told, threshold = confounders.predictability(model.confounders[m]), tracking.association_threshold(model, m)
    return told**2 / (told**2 + HALF_TRUST**2) * HALF_TRUST**2 / (threshold**2 + HALF_TRUST**2)


@inlined
def labelled_share(model: Model) -> float:
    """p(s = 1), the share of recent messages that got a label within the horizon."""
    return selection.labelled_share(model.selection)


@inlined
def propensity(model: Model, scratch: Scratch, hashes: Integers, values: Floats) -> float:
    """p(s = 1|x)."""
    return selection.propensity(model.selection, scratch.selection, hashes, values)


@inlined
def learn_selection(model: Model, scratch: Scratch, hashes: Integers, values: Floats, labelled: bool) -> float:
    """Learn whether a message got a label within the horizon, and return the propensity that it had before."""
    return selection.learn(model.selection, scratch.selection, hashes, values, labelled)
