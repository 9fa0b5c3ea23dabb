"""The strength v of each confounder's adjustment, and the evidence for moving it.

v says how strong a tie is expected to be: the log of π(z|y) / p(z) has a prior deviation of about 0.1·v. That is the
paper's v, the value of the feature for z, as a prior. Here it becomes (0.1·v)⁻² pseudocounts in each cell. Near 0, z
explains nothing and the adjusted model is a plain one.

Evidence never takes v above where it starts. A larger one only makes empty cells emptier, which predicts z better in
bursts and y worse after them.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Record, Unsaved, inlined
from streamadj.learn import priors
from streamadj.learn.priors import Tie
from streamadj.limits import MAX_CANDIDATES

FIRST_V = 10.0
DEVIATION_PER_V = 0.1
LEAST_PER_CELL = 0.1
"""With fewer pseudocounts, empty cells make any estimate from text look better than the labels'."""
HANDICAP = math.exp(0.025)
"""How many times likelier a candidate must find each label's z, than the v in use does, to gain on it."""
MOST_PER_LABEL = 2.0
"""What one label can multiply the odds by. The first labels after a shift are the memories' to follow, not v's."""
DECISIVE = math.exp(10)
"""The odds at which v moves."""


class Strength(Record):
    count: Unsaved[int]  # Candidates that the evidence chooses among; 0 where v is fixed, or Equation 8 chooses.
    chosen: int
    least: Unsaved[float]  # The starting v's pseudocounts, below which none is tested.
    odds: Annotated[Floats, MAX_CANDIDATES]  # For each candidate against the chosen one, since they were last even.
    per_cell: Unsaved[Annotated[Floats, MAX_CANDIDATES]]  # Each candidate's pseudocounts.


def prior_variance(v: float) -> float:
    return (DEVIATION_PER_V * v) ** 2


def pseudocounts_per_cell(v: float) -> float:
    return max(1 / prior_variance(v), LEAST_PER_CELL)


@inlined
def pseudocounts(own: Strength, candidate: int, values: int) -> float:
    """For one class, over all its cells."""
    return float(own.per_cell[candidate]) * values


@inlined
def weigh_candidates(own: Strength, tie: Tie, values: int, z: int, y: int) -> bool:
    """Page's cumulative test of each candidate against the v in use, on a label. Says whether one has won."""
    won, in_use = False, HANDICAP * tie.conditional[z, y]
    for c in range(own.count):
        if c != own.chosen and own.per_cell[c] >= own.least:
            chance = priors.share(tie, z, y, pseudocounts(own, c, values))
            own.odds[c] = max(max(own.odds[c], 1.0) * min(chance / in_use, MOST_PER_LABEL), 1.0)
            won |= own.odds[c] > DECISIVE
    return won
