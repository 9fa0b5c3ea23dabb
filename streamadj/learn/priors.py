"""Fading counts of the labels: p(y), p(z) and the recent cells."""

from typing import Annotated

from streamadj.compiled import Many, Record, Unsaved, inlined
from streamadj.learn import fading
from streamadj.learn.example import MISSING, Example
from streamadj.learn.fading import Cells, PerClass, PerValue
from streamadj.learn.sizes import Sizes
from streamadj.limits import MAX_CONFOUNDERS

LABEL_MEMORY = 200.0
"""Labels that make up the labelled π(z|y)."""
CLASS_MEMORY = 2000.0
"""Labels that make up p(y)."""
PSEUDOCOUNT = 0.5


class ConfounderPriors(Record):
    seen: PerValue  # For p(z).
    recent: Cells  # Over LABEL_MEMORY labels.


class Priors(Record):
    pz_kept: Unsaved[float]  # What each label leaves of the counts for p(z).
    recent_classes: PerClass  # Over LABEL_MEMORY labels.
    usual_classes: PerClass  # Over CLASS_MEMORY labels.
    confounders: Annotated[Many[ConfounderPriors], MAX_CONFOUNDERS]


@inlined
def count(priors: Priors, sizes: Sizes, example: Example) -> None:
    classes, y, weight = sizes.classes, example.y, example.weight
    fading.count(priors.recent_classes, classes, y, weight, 1 - 1 / LABEL_MEMORY)
    fading.count(priors.usual_classes, classes, y, weight, 1 - 1 / CLASS_MEMORY)
    for m in range(sizes.confounders):
        confounder, z, values = priors.confounders[m], example.z[m], sizes.values[m]
        if z != MISSING:
            fading.count(confounder.seen, values, z, weight, priors.pz_kept)
            fading.fade(confounder.recent, values, classes, 1 - 1 / LABEL_MEMORY)
            confounder.recent[z, y] += weight


@inlined
def labelled_share(confounder: ConfounderPriors, values: int, z: int, y: int) -> float:
    """π(z|y) among the recent labels."""
    total = 0.0
    for other in range(max(values, 2)):
        total += confounder.recent[other, y] + PSEUDOCOUNT
    return float((confounder.recent[z, y] + PSEUDOCOUNT) / total)
