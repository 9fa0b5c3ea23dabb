"""What the estimates of shares read from the learner: a message's text, reduced to one of a few bins.

The bins only need to sort the messages. What they mean is counted on labelled messages, in `mixture`, so the estimates
do not rely on the learner's calibration.
"""

import math

from streamadj.compiled import inlined
from streamadj.engine.watch.lean import Lean, steady_score
from streamadj.learn.example import MISSING, Example
from streamadj.learn.state import Learner
from streamadj.limits import MAX_CLASSES

LEVELS, LEVEL_WIDTH = 4, 0.4
"""Steps in the lead, in log-odds, of the likeliest class over the next."""
GROUPS = 4
"""Of the first confounder's values. The last takes all further values, and a missing one."""
CLASS_BINS = MAX_CLASSES * LEVELS
NO_BIN = -1


@inlined
def _likeliest_group(learner: Learner) -> int:
    if not learner.adjusts:
        return 0
    head, best = learner.likelihood.confounders[0].head, 0
    for z in range(learner.dimensions.values[0]):
        best = z if head.score[z] - head.bias[z] > head.score[best] - head.bias[best] else best
    return min(best, GROUPS - 1)


@inlined
def bin_of(learner: Learner, lean: Lean) -> int:
    """The scored text's likeliest group, its likeliest class, and that class's lead, as one number."""
    if learner.dimensions.classes < 2:
        return NO_BIN
    best, first, second = 0, -math.inf, -math.inf
    for y in range(learner.dimensions.classes):
        score = steady_score(lean, learner, y)
        best = y if score > first else best
        first, second = max(first, score), max(second, min(first, score))
    lead = (first - second) / LEVEL_WIDTH
    level = int(lead) if 0 <= lead < LEVELS else LEVELS - 1
    return _likeliest_group(learner) * CLASS_BINS + best * LEVELS + level


@inlined
def group_of(learner: Learner, example: Example) -> int:
    """The group that a labelled message really is in."""
    if not learner.adjusts:
        return 0
    return GROUPS - 1 if example.z[0] == MISSING else min(int(example.z[0]), GROUPS - 1)


@inlined
def familiarity(learner: Learner) -> float:
    """From 0 to 1: how much of the scored text the learner has met in labelled messages."""
    return 1.0 if math.isnan(learner.table.familiarity) else learner.table.familiarity
